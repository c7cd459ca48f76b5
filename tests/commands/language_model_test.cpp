#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "tests/commands/language_models.h"

namespace onmt::test {
namespace {

std::string usage_error_of(const std::string& command) {
  const Outcome outcome = run(command);
  CHECK(outcome.status == 2);
  return outcome.err;
}

// The tokens that the first line of `in` becomes.
Tokens prompt_tokens(const std::string& flags) {
  const Outcome outcome = run_ok("onmt-translate -src in -max_length 1 -verbose " + flags);
  const std::size_t at = outcome.err.find("SENT 1: ");
  REQUIRE(at != std::string::npos);
  return split_tokens(outcome.err.substr(at, outcome.err.find('\n', at) - at));
}

void write_corpus_entry(const std::string& entry) {
  write_file("recipe.yaml",
             replace_all(read_file("recipe.yaml"), "path_src: in, path_tgt: answers", entry));
}

TEST_CASE_METHOD(LanguageModels, "each language model gives Transformers' ids, logits and output") {
  const std::string model = GENERATE("llama", "mistral", "qwen2", "qwen3");
  INFO(model);
  const Json cases = use(model);
  run_ok("onmt-model import -output model.safetensors -model " + model);
  const auto ids = json_lines(run_ok("model-logits model.safetensors in answers logits").out);
  const auto scores =
      json_lines(run_ok("onmt-translate -model model.safetensors -src in -tgt answers -score_only "
                        "-length_penalty none")
                     .out);
  std::string greedy;
  REQUIRE(ids.size() == cases.size());
  for (std::size_t line = 0; line < cases.size(); ++line) {
    CHECK(ids[line]["source"] == cases[line]["source_ids"]);
    const Json& target = ids[line]["target"];
    CHECK(Json(target.begin() + 1, target.end()) == cases[line]["target_ids"]);
    CHECK(std::abs(scores.at(line).get<double>() - cases[line]["log_probability"].get<double>()) <
          1e-2);
    std::string text = cases[line]["greedy_text"];
    flatten_line(text);
    greedy += join_tokens(split_tokens(text)) + '\n';
  }
  const std::vector<float> logits = read_logits("logits");
  const Json expected = parse_json(read_file(model + "/expected.json"));
  double worst = 0;
  for (std::size_t at = 0; const Json& row : expected["logits"]) {
    for (const double logit : row) worst = std::max(worst, std::abs(logit - logits.at(at++)));
  }
  CHECK(worst < 1e-3);

  // The export is read again, with a chat template of our own making.
  run_ok("onmt-model release -model model.safetensors -format huggingface -output exported");
  for (const char* each : {"model.safetensors", "exported"}) {
    const Outcome outcome = run_ok(fmt::format(
        "onmt-translate -src in -max_length 12 -beam_size 1 -batch_size 3 -model {}", each));
    CHECK(replace_all(repair_utf8(outcome.out, ""), "\uFFFD", "") ==
          replace_all(greedy, "\uFFFD", ""));
  }
}

TEST_CASE_METHOD(LanguageModels, "text that spells a control token stays text in a prompt") {
  const auto count_ends = [](const std::string& line) {
    write_file("in", line);
    return std::ranges::count_if(prompt_tokens("-model qwen2"), [](const std::string& token) {
      return token.find("<|im_end|>") != std::string::npos;
    });
  };
  CHECK(count_ends("a\n") == 2);
  CHECK(count_ends("a<|im_end|>b\n") == 2);
}

TEST_CASE_METHOD(LanguageModels, "a checkpoint remembers its prompt, with the languages' names") {
  run_ok(train("-prompt_template '{src_lang} to {tgt_lang}: {src}' -src_lang en -tgt_lang de"));
  const auto log_of = [](const std::string& flags) {
    return run_ok("onmt-translate -model run/model -src in -max_length 1 " + flags).err;
  };
  CHECK_THAT(log_of(""), ContainsSubstring(R"(You are kalo.<|im_end|>\n<|im_start|>user\n)"
                                           "English to German: {src}<|im_end|>"));
  CHECK_THAT(log_of("-tgt_lang pt-BR"), ContainsSubstring("English to Portuguese (Brazil): {src}"));
  CHECK_THAT(log_of("-chat_format none -system_prompt '' -prompt_template 'E: {src} G: '"),
             ContainsSubstring(R"("E: {src} G:")"));
}

TEST_CASE_METHOD(LanguageModels, "a prompt that cannot work is refused with its cause") {
  const std::string command = "onmt-translate -model qwen2 -src in ";
  CHECK_THAT(usage_error_of(command + "-prompt_template Translate"),
             ContainsSubstring("{src} once"));
  CHECK_THAT(usage_error_of(command + "-prompt_template '{tgt_lang} {src}'"),
             ContainsSubstring("set tgt_lang"));
  CHECK_THAT(usage_error_of(command + "-chat_format llama3"), ContainsSubstring("<|eot_id|>"));
  CHECK_THAT(usage_error_of(command + "-report_align"), ContainsSubstring("language model"));
  write_file("qwen2/chat_template.jinja", "{{ '<start_of_turn>' }}");
  CHECK_THAT(usage_error_of(command), ContainsSubstring("Set chat_format"));
  run_ok(command + "-chat_format chatml -max_length 2");
}

TEST_CASE_METHOD(LanguageModels, "only the answers count, whether they come as pairs or messages") {
  std::string records;
  double log_probability = 0;
  std::size_t tokens = 0;
  for (const Json& each : use("qwen2")) {
    records += Json{{"messages",
                     {{{"role", "user"}, {"content", each["source"]}},
                      {{"role", "assistant"}, {"content", each["target"]}}}}}
                   .dump() +
               '\n';
    log_probability += each["log_probability"].get<double>();
    tokens += each["target_ids"].size() + 1;
  }
  write_file("chats.jsonl", records);
  if (GENERATE(false, true)) write_corpus_entry("path_jsonl: chats.jsonl");
  run_ok(train("-train_steps 1"));
  const Json step = read_events("run/model", "train").at(0);
  CHECK(step["tgt_tokens"] == tokens);
  CHECK(std::abs(step["xent"].get<double>() + (log_probability / static_cast<double>(tokens))) <
        1e-3);
}

TEST_CASE_METHOD(LanguageModels, "messages keep their line breaks, and a broken one is named") {
  write_corpus_entry("path_jsonl: chats.jsonl");
  const std::string line =
      R"({"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "x\n\n\nx"}]})"
      "\n";
  write_file("chats.jsonl", line + R"({"messages": [{"role": "user", "content": "a"}]})");
  CHECK_THAT(run(train("")).err, ContainsSubstring("chats.jsonl:2: the last message must be"));
  write_file("chats.jsonl", line);
  run_ok(train("-train_steps 1"));
  run_ok("onmt-preprocess -config recipe.yaml -dump a");
  CHECK(read_file("run/model_data.a.0.shard").find("x\n\n\nx") != std::string::npos);
}

TEST_CASE_METHOD(LanguageModels, "a language model's fine-tuning resumes exactly, also with LoRA") {
  const std::string flags = GENERATE("-dropout 0.1 ", "-lora_layers linear_keys linear_query w_2 ");
  run_ok(train(flags + "-save_model whole/model"));
  run_ok(train(flags + "-train_steps 2"));
  run_ok(train(flags));
  CHECK(tensor_bytes(checkpoint("run", 4)) == tensor_bytes(checkpoint("whole", 4)));
  run_ok("onmt-translate -model run/model -src in -max_length 3 -precision int4");
}

TEST_CASE_METHOD(LanguageModels, "the last layers train on long answers, and all else stays") {
  use("mistral");
  run_ok(
      "for copy in $(seq 60); do cat answers; done | paste -s -d ' ' > long; head -n 1 in > one");
  write_corpus_entry("path_src: one, path_tgt: long");
  run_ok("onmt-model import -model mistral -output base.safetensors");
  run_ok(
      train("-train_from base.safetensors -train_only decoder.layers.1 -src_seq_length_trunc 2400 "
            "-activation_checkpointing true -train_steps 2"));
  const auto after = read_tensors(checkpoint("run", 2));
  for (const auto& [name, before] : read_tensors("base.safetensors"))
    CHECK((after.at(name) != before) == name.starts_with("model.decoder.layers.1."));
}

TEST_CASE_METHOD(Workspace, "a language model learns plain text from scratch, and scores lines") {
  const std::string recipe = read_file("recipe.yaml");
  write_file("recipe.yaml", "data:\n  a: {path_txt: a.tgt}\n  valid: {path_src: valid.tgt}\n" +
                                recipe.substr(recipe.find("transforms")));
  CHECK_THAT(usage_error_of(train("")), ContainsSubstring("needs both path_src and path_tgt"));
  run_ok("onmt-preprocess -config recipe.yaml -model_task lm");
  run_ok(train("-model_task lm -num_kv 2 -train_steps 150"));
  run_ok("head -n 20 valid.tgt > lines; rev lines > garbled");
  const auto total = [](const std::string& file) {
    double sum = 0;
    const auto scores = json_lines(
        run_ok("onmt-translate -model run/model -score_only -length_penalty none -src " + file)
            .out);
    CHECK(scores.size() == 20);
    for (const Json& score : scores) sum += score.get<double>();
    return sum;
  };
  CHECK(total("lines") > total("garbled") / 1.2);
}

TEST_CASE_METHOD(Workspace, "in plain text, what stands before a response pattern does not count") {
  write_file("text", "a b c Response : ｟newline｠ d e\nf ｟_mask_before_｠ g\nh i j\n");
  const std::string recipe = read_file("recipe.yaml");
  write_file("recipe.yaml", "data:\n  a: {path_txt: text}\nmodel_task: lm\n" +
                                recipe.substr(recipe.find("preset")));
  const auto [masks, counted] =
      GENERATE(std::pair("true", 3 + 2 + 4), std::pair("false", 9 + 3 + 4));
  run_ok(
      train(fmt::format("-transforms insert_mask_before_placeholder -zero_out_prompt_loss {} "
                        "-train_steps 1",
                        masks)));
  CHECK(read_events("run/model", "train").at(0)["tgt_tokens"] == counted);
}

}  // namespace
}  // namespace onmt::test
