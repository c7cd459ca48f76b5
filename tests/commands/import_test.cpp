#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "data/base/paths.h"
#include "data/base/text.h"
#include "tests/commands/published_models.h"

namespace onmt::test {
namespace {

// Tiny models, and what their own toolkits say of them; scripts/check-import writes both.
struct ForeignModels : ScratchFolder {
  ForeignModels() {
    std::filesystem::copy(source_dir() / "tests/fixtures/import", ".",
                          std::filesystem::copy_options::recursive);
    expected = parse_json(read_file("expected.json"));
  }

  // Returns the ids of the model's pair, and leaves its logits in a file.
  [[nodiscard]] Json run_pair(const std::string& name, const std::string& checkpoint) const {
    write_file("pair.src", expected[name]["pair"][0].get<std::string>() + '\n');
    write_file("pair.tgt", expected[name]["pair"][1].get<std::string>() + '\n');
    return parse_json(run_ok(fmt::format("{}/tools/model-logits {} pair.src pair.tgt logits",
                                         build_dir().string(), checkpoint))
                          .out);
  }

  void check_import(const std::string& name, const std::string& flags = "") const {
    INFO(name);
    run_ok("onmt-model import -output imported -model " + name + flags);
    CHECK(run_pair(name, "imported") == expected[name]["ids"]);
    const std::vector<float> theirs = expected[name]["logits"];
    const std::vector<float> ours = read_logits("logits");
    REQUIRE(ours.size() == theirs.size());
    std::size_t close = 0;
    for (std::size_t at = 0; at < ours.size(); ++at)
      close += std::abs(ours[at] - theirs[at]) < 1e-4 ? 1 : 0;
    CHECK(close == theirs.size());
  }

  Json expected;
};

std::string import_refusal(const std::string& flags) {
  const Outcome outcome = run("onmt-model import -output refused " + flags);
  CHECK(outcome.status == 2);
  CHECK_FALSE(path_exists("refused"));
  return outcome.err;
}

// Changes one float of a tensor in a foreign safetensors file.
void add_to_value(const Path& path, const char* tensor, std::size_t index, float amount) {
  std::string bytes = read_file(path);
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  const auto offset =
      parse_json(bytes.substr(8, length))[tensor]["data_offsets"][0].get<std::size_t>();
  char* const place = &bytes[8 + length + offset + (index * sizeof(float))];
  float value = 0;
  std::memcpy(&value, place, sizeof value);
  value += amount;
  std::memcpy(place, &value, sizeof value);
  write_file(path, bytes);
}

TEST_CASE_METHOD(ForeignModels,
                 "however likely Marian's padding is, beams and scores stay the same") {
  write_file("in", expected["marian-joint"]["pair"][0].get<std::string>() + '\n');
  const auto translate = [] {
    run_ok("onmt-model import -output imported -model marian-joint");
    return run_ok("onmt-translate -model imported -src in -n_best 5 -with_score -max_length 9")
               .out +
           run_ok("onmt-translate -model imported -src in -tgt in -score_only").out;
  };
  const std::string before = translate();
  const std::size_t padding = parse_json(read_file("marian-joint/config.json"))["pad_token_id"];
  add_to_value("marian-joint/model.safetensors", "final_logits_bias", padding, 20);
  CHECK(translate() == before);
  add_to_value("marian-joint/model.safetensors", "final_logits_bias", padding - 1, 20);
  CHECK(translate() != before);
}

TEST_CASE_METHOD(ForeignModels, "a missing or doubled language tag is named") {
  run_ok("onmt-model import -output imported -model marian-joint");
  const Tokens tags = metadata("imported", "pipeline")["tags"];
  REQUIRE(tags.size() > 1);
  const auto log_for = [](const std::string& line, const std::string& flags = "") {
    write_file("in", line);
    return run_ok("onmt-translate -model imported -src in -max_length 2" + flags).err;
  };
  CHECK_THAT(log_for("a cat"),
             ContainsSubstring("names no target language") && ContainsSubstring(tags[1]));
  CHECK_THAT(log_for(">>xyz<< a cat"), ContainsSubstring("names no target language"));
  CHECK_THAT(log_for(tags[0] + " a cat"), !ContainsSubstring("tag"));
  const std::string prefix = " -src_prefix '" + tags[0] + "'";
  CHECK_THAT(log_for("a cat", prefix), !ContainsSubstring("tag"));
  CHECK_THAT(log_for(tags[1] + " a cat", prefix), ContainsSubstring("beside another"));
}

TEST_CASE_METHOD(ForeignModels, "imported models have their own toolkit's ids and logits") {
  check_import("opennmt-py/transformer_step_2.pt");
  check_import("marian-separate");
  rename_file("opennmt-py/merges.txt", "moved.txt");
  CHECK_THAT(import_refusal("-model opennmt-py/rnn_step_2.pt"),
             ContainsSubstring("give the file with -src_subword_model"));
  check_import("opennmt-py/rnn_step_2.pt", " -src_subword_model moved.txt");

  const std::string config = read_file("marian-separate/config.json");
  write_file("marian-separate/config.json", replace_all(config, "\"marian\"", "\"fsmt\""));
  CHECK_THAT(import_refusal("-model marian-separate"), ContainsSubstring("model_type is \"fsmt\""));
}

TEST_CASE_METHOD(
    ForeignModels,
    "models of Eole and of OpenNMT-py 1 and 2 have their own toolkit's ids and logits") {
  check_import("opennmt-py/first_step_2.pt",
               " -transforms sentencepiece -src_subword_model opennmt-py/src.spm "
               "-tgt_subword_model opennmt-py/tgt.spm");
  check_import("opennmt-py/second_step_2.pt");
  check_import("eole");
  PublishedModels::change_json("eole/config.json",
                               {{"model", {{"decoder", {{"sliding_window", 4}}}}}});
  CHECK_THAT(import_refusal("-model eole"), ContainsSubstring("sliding_window is 4"));
}

TEST_CASE_METHOD(ForeignModels,
                 "a model in Marian's own format gives Marian's translation and score") {
  const Json& theirs = expected["marian-npz"];
  write_file("in", theirs["line"].get<std::string>() + '\n');
  const auto check = [&](const std::string& model) {
    const std::string line = run_ok(
                                 "onmt-translate -src in -beam_size 1 -length_penalty none "
                                 "-max_length_ratio 0 -with_score -model " +
                                 model)
                                 .out;
    CHECK(line.substr(0, line.find('\t')) == theirs["text"].get<std::string>());
    CHECK(std::abs(std::stod(line.substr(line.find('\t'))) - theirs["score"].get<double>()) < 1e-4);
  };
  check("marian-npz/model.npz");
  rename_file("marian-npz/model.npz.decoder.yml", "marian-npz/decoder.yml");
  check("marian-npz");
  remove_file("marian-npz/decoder.yml");
  CHECK_THAT(import_refusal("-model marian-npz/model.npz"),
             ContainsSubstring("-src_vocab and -tgt_vocab"));
  run_ok(
      "onmt-model import -output imported -model marian-npz/model.npz -src_vocab "
      "marian-npz/source.yml -tgt_vocab marian-npz/target.yml");
  check("imported");
}

TEST_CASE_METHOD(
    ForeignModels,
    "tgt_lang chooses an OPUS-MT model's tag, and only its folder brings search settings") {
  write_file("in", "kalo\n");
  write_file("marian-joint/generation_config.json", R"({"num_beams": 3})");
  const std::string flags = " -src in -max_length 2 -format jsonl -tgt_lang nl";
  const Outcome outcome = run_ok("onmt-translate -model marian-joint" + flags);
  CHECK(parse_json(outcome.out)["source_tokens"][0] == ">>nld<<");
  CHECK_THAT(outcome.err, ContainsSubstring("beam_size 3"));
  run_ok("onmt-model import -output imported -model marian-joint");
  CHECK_THAT(run_ok("onmt-translate -model imported" + flags).err, !ContainsSubstring("beam_size"));

  write_file("tune.yaml",
             "{train_from: imported, preset: finetune, train_steps: 1, data: {a: {path_src: in, "
             "path_tgt: in, tgt_lang: de}}}");
  run_ok("onmt-train -config tune.yaml");
  CHECK(metadata("model_step_1.safetensors", "pipeline")["src_prefix"] == Json::array({">>deu<<"}));
}

TEST_CASE_METHOD(ForeignModels, "imported OPUS-MT models translate, fine-tune and export") {
  check_import("marian-joint");
  const Json& greedy = expected["marian-joint"]["greedy"];
  const std::string line = greedy["line"];
  const std::string untagged = line.substr(line.find(' '));
  write_file("input", fmt::format("{0}\n{0}! {1}? {1}\n", line, untagged));
  const auto lines = split_lines(
      run_ok(fmt::format("onmt-translate -model imported -src input -format jsonl -beam_size 1 "
                         "-max_length 6 -max_length_ratio 0 -precision fp32 -report_align "
                         "-alignment_layer -1 -alignment_heads 1 -max_input_length {}",
                         greedy["source_tokens"].get<int>() + 1))
          .out);
  const Json found = parse_json(lines.at(0))["hypotheses"][0];
  CHECK(found["tokens"] == greedy["tokens"]);
  CHECK(found["text"] == greedy["text"]);
  Json attended = Json::array();
  for (const Json& pair : found["alignment"]) attended[pair[1].get<std::size_t>()] = pair[0];
  CHECK(attended == greedy["attended"]);
  const Tokens of_three_sentences = parse_json(lines.at(1))["source_tokens"];
  CHECK(std::ranges::count(of_three_sentences, split_tokens(line)[0]) == 3);

  // The same tokens under other ids; only <s> is new.
  const Json vocabulary = parse_json(read_file("marian-joint/vocab.json"));
  std::string tokens;
  for (const auto& entry : vocabulary.items())
    tokens += entry.key() == "<pad>" ? "" : entry.key() + '\n';
  write_file("tokens", tokens);
  write_file("tune.yaml", R"(
data:
  pair: {path_src: pair.src, path_tgt: pair.tgt}
  valid: {path_src: pair.src, path_tgt: pair.tgt}
preset: finetune
train_from: imported
update_vocab: true
src_vocab: tokens
vocab_size_multiple: 1
save_model: tuned/model
train_steps: 1
threads: 1
)");
  CHECK_THAT(run_ok("onmt-train -config tune.yaml").err,
             ContainsSubstring(fmt::format("{} tgt tokens are kept, 1 are new and 0 are dropped",
                                           vocabulary.size())));
  run_ok("onmt-model release -model tuned/model -format ctranslate2 -output exported");
  const Json config = parse_json(read_file("exported/config.json"));
  CHECK(config["add_source_eos"] == true);
  CHECK(config["decoder_start_token"] == "<blank>");
  const std::string bias_that_bans("\x00\x40\x1c\xc6", 4);  // -10,000
  CHECK(read_file("exported/model.bin").find(bias_that_bans) != std::string::npos);
}

TEST_CASE_METHOD(ForeignModels, "each sentence of a line gets its tag, also in tokenized text") {
  run_ok("onmt-model import -output imported -model marian-joint");
  const std::string tag = metadata("imported", "pipeline")["tags"][0];
  write_file("in", tag + " A cat . A dog .\n");
  for (const std::string flag : {"", " -tokenized"}) {
    const Outcome outcome = run_ok(
        "onmt-translate -model imported -src in -max_length 2 -split_sentences -format jsonl" +
        flag);
    CHECK(std::ranges::count(parse_json(outcome.out)["source_tokens"].get<Tokens>(), tag) == 2);
  }
}

TEST_CASE_METHOD(ForeignModels,
                 "a stored output layer that differs from its tied table is not used") {
  run_ok("onmt-model import -output clean -model marian-joint");
  const std::string bytes = read_file("marian-joint/model.safetensors");
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  Json header = parse_json(bytes.substr(8, length));
  std::string data = bytes.substr(8 + length);
  Json zeros = header.at("model.shared.weight");
  const std::size_t begin = data.size();
  data.resize(begin + zeros["data_offsets"][1].get<std::size_t>() -
              zeros["data_offsets"][0].get<std::size_t>());
  zeros["data_offsets"] = {begin, data.size()};
  header["lm_head.weight"] = zeros;
  length = header.dump().size();
  std::string start(sizeof length, '\0');
  std::memcpy(start.data(), &length, sizeof length);
  write_file("marian-joint/model.safetensors", start + header.dump() + data);
  CHECK_THAT(run_ok("onmt-model import -output odd -model marian-joint").err,
             ContainsSubstring("lm_head.weight differs"));
  CHECK((tensor_bytes("odd") == tensor_bytes("clean")));
}

}  // namespace
}  // namespace onmt::test
