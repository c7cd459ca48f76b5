#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "data/base/paths.h"
#include "tests/commands/published_models.h"

namespace onmt::test {
namespace {

std::string refusal_by(const std::string& command) {
  const Outcome outcome = run(command);
  CHECK(outcome.status == 2);
  return outcome.err;
}

// Each line's source tokens, and the tokens of its translation.
std::vector<std::pair<Tokens, Tokens>> tokens_by(const std::string& command) {
  std::vector<std::pair<Tokens, Tokens>> all;
  for (const std::string& line : split_lines(run_ok(command + " -format jsonl").out)) {
    const Json json = parse_json(line);
    all.emplace_back(json["source_tokens"], json["hypotheses"][0]["tokens"]);
  }
  return all;
}

void write_tuning_recipe(const std::string& model, const std::string& more = "") {
  write_file("out", "KALO MIPÉ\nNUNU\nLOLO KAKA MI\nPÉ\n");
  write_file("tune.yaml", fmt::format(R"(train_from: {}
preset: finetune
data: {{train: {{path_src: in, path_tgt: out}}, valid: {{path_src: in, path_tgt: out}}}}
save_model: tuned/model
train_steps: 4
warmup_steps: 1
learning_rate: 0.01
model_dtype: fp32
threads: 1
seed: 1
{})",
                                      model, more));
}

TEST_CASE_METHOD(PublishedModels, "each family gives Transformers' ids, logits and translations") {
  const std::string name = GENERATE("t5", "mt5", "madlad", "bart", "mbart", "mbart-50", "m2m-100",
                                    "nllb", "nllb-legacy");
  CAPTURE(name);
  const Json& theirs = expected[name];
  run_ok("onmt-model import -output imported -model " + name);
  write_file("pair.src", theirs["pair"][0].get<std::string>() + '\n');
  write_file("pair.tgt", theirs["pair"][1].get<std::string>() + '\n');
  CHECK(parse_json(run_ok("model-logits imported pair.src pair.tgt logits").out) == theirs["ids"]);
  const std::vector<float> logits = read_logits("logits");
  const std::vector<float> last = theirs["logits"];
  REQUIRE(logits.size() == last.size() * theirs["ids"]["target"].size());
  CHECK(std::ranges::equal(std::span(logits).last(last.size()), last,
                           [](float ours, float own) { return std::abs(ours - own) < 1e-4; }));
  CHECK(split_lines(run_ok(translation("imported")).out) == theirs["beam 1"].get<Tokens>());
  CHECK(split_lines(run_ok(translation("imported", "-beam_size 4")).out) ==
        theirs["beam 4"].get<Tokens>());

  // Its export to Transformers is the same model again.
  run_ok("onmt-model release -model imported -format huggingface -output exported");
  run_ok("onmt-model import -model exported -output again");
  if (name != "madlad") {  // An export does not keep its default language.
    run_ok("model-logits again pair.src pair.tgt logits");
    CHECK(read_logits("logits") == logits);
  }
}

TEST_CASE_METHOD(PublishedModels, "a folder is converted once, and again when it changes") {
  const Outcome first = run_ok(translation("t5"));
  CHECK_THAT(first.err, ContainsSubstring("Converting t5 into"));
  CHECK(split_lines(first.out) == expected["t5"]["beam 1"].get<Tokens>());
  write_file("t5/notes.txt", "");
  CHECK_THAT(run_ok(translation("./t5/model.safetensors")).err, !ContainsSubstring("Converting"));

  change_json("t5/generation_config.json", {{"num_beams", 4},
                                            {"max_length", 7},
                                            {"min_length", 1},
                                            {"suppress_tokens", {5}},
                                            {"forced_bos_token_id", 5}});
  const Outcome second = run_ok("onmt-translate -model t5 -src in");
  CHECK_THAT(
      second.err,
      ContainsSubstring("generation settings: beam_rule transformers, beam_size 4, max_length 6") &&
          ContainsSubstring("suppress_tokens is not implemented") &&
          ContainsSubstring("forced_bos_token_id is not implemented"));
  CHECK(split_lines(second.out) == expected["t5"]["beam 4"].get<Tokens>());
  CHECK(run_ok("onmt-translate -model t5 -src in -beam_size 1").out == first.out);
  CHECK(split_lines(run_ok("onmt-translate -model t5 -src in -n_best 5").out).size() == 20);
}

TEST_CASE_METHOD(PublishedModels,
                 "src_lang and tgt_lang choose each family's tokens in translation") {
  const auto [source, target] = tokens_by(translation("nllb", "-src_lang de -tgt_lang zh-TW"))[0];
  CHECK(source.front() == "deu_Latn");
  CHECK(target.front() == "zho_Hant");
  CHECK(tokens_by(translation("madlad", "-tgt_lang pt-BR"))[0].first.at(1) == "<2pt_BR>");
  CHECK(tokens_by(translation("mbart", "-src_lang fra"))[0].first.back() == "fr_XX");
  const auto scores = [](const char* language) {
    return run_ok(translation("mbart", std::string("-with_score -tgt_lang ") + language)).out;
  };
  CHECK(scores("fr") != scores("de"));

  CHECK_THAT(refusal_by(translation("nllb", "-tgt_lang zh")),
             ContainsSubstring("choose among zho_Hans zho_Hant"));
  CHECK_THAT(refusal_by(translation("nllb", "-tokenized")), ContainsSubstring("give plain text"));
  CHECK_THAT(run_ok(translation("t5", "-tgt_lang de")).err,
             ContainsSubstring("tgt_lang has no effect"));
  run_ok(translation("nllb", "-tgt_lang de -output job"));
  change_json("nllb/tokenizer_config.json", {{"tgt_lang", nullptr}});
  CHECK_THAT(refusal_by(translation("nllb")),
             ContainsSubstring("needs tgt_lang") && ContainsSubstring("deu_Latn"));
}

TEST_CASE_METHOD(PublishedModels,
                 "a published model's prefix is text, which each sentence of a line gets") {
  write_file("in", "kalo mi. Nunu.\n");
  const Tokens split =
      tokens_by(translation("t5", "-split_sentences -src_prefix 'pé lo'"))[0].first;
  write_file("in", "pé lo kalo mi. pé lo Nunu.\n");
  CHECK(split == tokens_by(translation("t5"))[0].first);
}

TEST_CASE_METHOD(PublishedModels,
                 "a published model is fine-tuned from its folder, and resumes exactly") {
  const auto [name, more] = GENERATE(table<std::string, std::string>({
      {"t5", "src_prefix: 'pé lo:'\nvalid_metrics: [BLEU]"},
      {"mt5", "freeze: [encoder, embeddings]"},
      {"bart", "freeze: [decoder]\nfrozen_precision: int8"},
      {"mbart", "tgt_lang: fr"},
      {"mbart-50", "src_lang: de\ntgt_lang: fr"},
      {"m2m-100", "src_lang: de\ntgt_lang: fr"},
      {"madlad", "tgt_lang: pt-BR"},
      {"nllb",
       "src_lang: de\ntgt_lang: eng\nlora_layers: [linear_query, w_1]\nfrozen_precision: "
       "int8\nvalid_metrics: [BLEU]"},
  }));
  CAPTURE(name);
  write_tuning_recipe(name, more);
  run_ok("onmt-train -config tune.yaml");
  const auto validations = read_events("tuned/model", "valid");
  CHECK(validations.back()["xent"] < validations.front()["xent"]);
  run_ok("onmt-train -config tune.yaml -save_model halves/model -train_steps 2");
  run_ok("onmt-train -config tune.yaml -save_model halves/model");
  CHECK((tensor_bytes(checkpoint("halves", 4)) == tensor_bytes(checkpoint("tuned", 4))));

  // An adapter finds its base again, and translation needs no flags.
  std::filesystem::remove_all("cache");
  const Outcome outcome = run_ok(translation("tuned/model"));
  CHECK_THAT(outcome.err, !ContainsSubstring("generation settings"));
  const std::string header = read_file(checkpoint("tuned", 4));
  if (name == "t5") CHECK_THAT(outcome.err, ContainsSubstring("gets the prefix 'pé lo:'"));
  if (name == "mt5")
    CHECK_THAT(header, ContainsSubstring(R"("model.embeddings.weight":{"dtype":"BF16")"));
  if (name == "bart")
    CHECK_THAT(header, ContainsSubstring("model.decoder.layers.0.feed_forward.inner.weight.int8"));
  if (name == "mbart") CHECK_THAT(outcome.err, ContainsSubstring("from en_XX into fr_XX"));
  if (name == "nllb") CHECK_THAT(outcome.err, ContainsSubstring("from deu_Latn into eng_Latn"));
}

TEST_CASE_METHOD(PublishedModels,
                 "each corpus has its own languages, which are checked before any work") {
  const std::string two = R"(-train_steps 1 -config two.yaml -train_from )";
  write_file("two.yaml", R"(preset: finetune
data:
  one: {path_src: in, path_tgt: in, src_lang: en, tgt_lang: de}
  other: {path_src: in, path_tgt: in, src_lang: de, tgt_lang: zh}
)");
  CHECK_THAT(refusal_by("onmt-train " + two + "nllb"),
             ContainsSubstring("corpus other: tgt_lang: 'zh' is ambiguous"));
  CHECK_THAT(refusal_by("onmt-train " + two + "mbart"),
             ContainsSubstring("only one, not de_DE and zh_CN"));
  CHECK_THAT(refusal_by("onmt-train -update_vocab " + two + "m2m-100"),
             ContainsSubstring("onmt-model trim"));
  CHECK_FALSE(path_exists("model_data.manifest.json"));
  CHECK_THAT(run_ok("onmt-train " + two + "m2m-100").err,
             ContainsSubstring("Corpus one is from __en__ into __de__") &&
                 ContainsSubstring("other is from __de__ into __zh__"));
  CHECK_THAT(run_ok("onmt-train -save_model plain/model " + two + "t5").err,
             ContainsSubstring("tgt_lang of corpus one chooses no token"));
  write_file("two.yaml", read_file("two.yaml") +
                             "  valid: {path_src: in, path_tgt: in, src_lang: de, tgt_lang: en}\n");
  CHECK_THAT(run_ok("onmt-train -save_model checked/model " + two + "m2m-100").err,
             ContainsSubstring("No training corpus has the languages of valid"));
}

TEST_CASE_METHOD(PublishedModels, "a dry run plans memory from config.json alone") {
  write_tuning_recipe("mt5", "lora_layers: [linear_query]");
  const Json whole = parse_json(run_ok("onmt-train -config tune.yaml -dry_run").out);
  std::filesystem::create_directory("bare");
  std::filesystem::copy("mt5/config.json", "bare");
  remove_file("in");
  const Json planned =
      parse_json(run_ok("onmt-train -config tune.yaml -dry_run -train_from bare").out);
  for (const char* part : {"weights", "gradients", "optimizer"})
    CHECK(planned["memory_bytes"][part] == whole["memory_bytes"][part]);
  CHECK_THAT(refusal_by("onmt-train -config tune.yaml -train_from bare"),
             ContainsSubstring("neither model.safetensors"));

  change_json("bare/config.json",
              {{"d_model", 4096}, {"d_ff", 16384}, {"num_layers", 24}, {"dtype", "float32"}});
  CHECK_THAT(
      refusal_by("onmt-train -config tune.yaml -dry_run -train_from bare -memory_limit 8GiB"),
      ContainsSubstring("frozen_precision"));
  run_ok(
      "onmt-train -config tune.yaml -dry_run -train_from bare -memory_limit 8GiB -frozen_precision "
      "int8");
}

TEST_CASE_METHOD(PublishedModels,
                 "a trimmed model cuts its text as before, and gives the same logits for it") {
  const std::string name = GENERATE("t5", "bart", "m2m-100", "nllb");
  CAPTURE(name);
  write_file("in", "kalo mi\n");
  run_ok("onmt-model import -output whole -model " + name);
  run_ok("onmt-model trim -model whole -src in -tgt in -output trimmed");
  const auto logits_of_text = [](const std::string& model) {
    const Json ids = parse_json(run_ok("model-logits " + model + " in in logits").out)["target"];
    const std::vector<float> logits = read_logits("logits");
    const std::size_t size = logits.size() / ids.size();
    std::vector<float> own;
    for (const std::size_t id : ids) own.push_back(logits[logits.size() - size + id]);
    return std::pair(size, own);
  };
  const auto [size_before, before] = logits_of_text("whole");
  const auto [size_after, after] = logits_of_text("trimmed");
  CHECK(size_after < size_before);
  CHECK(std::ranges::equal(before, after,
                           [](float left, float right) { return std::abs(left - right) < 1e-5; }));
  // Other words are spelled with what is left.
  write_file("in", "lomi mika\n");
  CHECK(std::ranges::count(tokens_by(translation("trimmed"))[0].first, "<unk>") == 0);
  // The tiny M2M-100 has no token for a space, so even the whole model warns.
  if (name != "m2m-100")
    CHECK_THAT(run_ok(translation("trimmed")).err,
               !ContainsSubstring("not in the model's vocabulary"));
}

TEST_CASE_METHOD(PublishedModels, "a trimmed T5 keeps the tokens of its instruction") {
  write_file("in", "mi\n");
  write_file("t5/tokenizer.json",
             replace_all(read_file("t5/tokenizer.json"), "[\"P\"", "[\"kalo\""));
  const auto source_by = [](const std::string& model) {
    return tokens_by(translation(model, "-src_prefix 'kalo nunu'"))[0].first;
  };
  CHECK_THAT(run_ok("onmt-model trim -model t5 -src in -tgt in -output without").err,
             ContainsSubstring("-src_prefix"));
  CHECK(source_by("without") != source_by("t5"));
  CHECK_THAT(
      run_ok("onmt-model trim -model t5 -src in -tgt in -src_prefix 'kalo nunu' -output with").err,
      !ContainsSubstring("WARNING"));
  CHECK(source_by("with") == source_by("t5"));
}

TEST_CASE_METHOD(PublishedModels, "no command writes over a file of the model that it converted") {
  const std::string output = GENERATE("t5/model.safetensors", "t5/tokenizer.json");
  const std::string before = read_file(output);
  for (const char* command :
       {"onmt-model release -model t5", "onmt-model trim -model t5 -src in -tgt in",
        "onmt-model average -models t5", "onmt-translate -src in -model t5"})
    CHECK_THAT(refusal_by(fmt::format("{} -output {}", command, output)),
               ContainsSubstring("would be lost"));
  CHECK(read_file(output) == before);
}

TEST_CASE_METHOD(PublishedModels, "a folder that cannot be imported is refused with the cause") {
  const auto refusal = [](const std::string& name) { return refusal_by(translation(name)); };
  change_json("t5/config.json", {{"model_type", "umt5"}});
  CHECK_THAT(refusal("t5"), ContainsSubstring("model_type is \"umt5\", but only t5, mt5, bart"));
  write_file("bart/merges.txt", "");
  CHECK_THAT(refusal("bart"), ContainsSubstring("merges.txt has no merges"));
  change_json("bart/config.json", {{"activation_function", "mish"}});
  CHECK_THAT(refusal("bart"), ContainsSubstring("activation_function is \"mish\""));
  change_json("mbart/config.json", {{"encoder_layers", 2}});
  CHECK_THAT(refusal("mbart"), ContainsSubstring("it lacks model.encoder.layers.1"));
  Json larger = parse_json(read_file("madlad/tokenizer.json"));
  for (int piece = 0; piece < 50; ++piece)
    larger["model"]["vocab"].push_back({fmt::format("more{}", piece), -20});
  write_file("madlad/tokenizer.json", larger.dump());
  CHECK_THAT(refusal("madlad"), ContainsSubstring("another model's"));
  change_json("mt5/model.safetensors.index.json",
              {{"weight_map", {{"shared.weight", "../t5/model.safetensors"}}}});
  CHECK_THAT(refusal("mt5"), ContainsSubstring("must be the name of a file in that folder"));
  CHECK_THAT(refusal_by("onmt-model release -model nllb -format huggingface -output m2m-100"),
             ContainsSubstring("would be lost"));
  CHECK_THAT(
      refusal_by(
          "onmt-model release -model nllb -format huggingface -output new -quantization int8"),
      ContainsSubstring("float16"));
}

}  // namespace
}  // namespace onmt::test
