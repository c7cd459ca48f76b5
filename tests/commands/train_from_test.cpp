#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

std::string refusal(const std::string& command) {
  const Outcome outcome = run(command);
  CHECK(outcome.status == 2);
  return outcome.err;
}

// {name}.yaml, with data and no model.
void write_recipe(const std::string& name, std::string_view source, std::string_view target) {
  write_file(name + ".src", source);
  write_file(name + ".tgt", target);
  write_file(name + ".yaml", fmt::format(R"(data: {{a: {{path_src: {0}.src, path_tgt: {0}.tgt}}}}
save_data: {0}
vocab_size_multiple: 1
batch_size: 2
threads: 1
model_dtype: fp32
)",
                                         name));
}

// `fresh`, but with the row of `former` for each token that both have.
std::vector<float> with_kept_rows(std::vector<float> fresh, const Tokens& tokens,
                                  const std::vector<float>& former, const Tokens& former_tokens) {
  const std::size_t width = fresh.size() / tokens.size();
  for (std::size_t at = 0; at < fresh.size(); ++at) {
    for (std::size_t row = 0; row < former_tokens.size(); ++row) {
      if (former_tokens[row] == tokens[at / width])
        fresh[at] = former.at((row * width) + (at % width));
    }
  }
  return fresh;
}

bool are_close(float left, float right) {
  return std::abs(left - right) <= 1e-12 + (1e-6 * std::abs(right));
}

TEST_CASE_METHOD(Workspace, "a recipe with no model continues a checkpoint as the full one does") {
  const std::string noam = "-decay_method noam -learning_rate 1 -threads 1 ";
  run_ok("sed -i 200,9999d a.src a.tgt valid.src valid.tgt; " +
         train(noam + "-save_model base/model -train_steps 2"));
  run_ok(train(noam + "-save_model whole/model -train_from base/model -train_steps 6"));
  const std::string recipe = read_file("recipe.yaml");
  write_file("recipe.yaml", recipe.substr(0, recipe.find("transforms:")) + R"(
transforms: [filtertoolong]
train_from: base/model
save_data: run/data
save_model: run/model
batch_type: tokens
batch_size: 1024
bucket_size: 1200
label_smoothing: 0.1
normalization: tokens
model_dtype: fp32
threads: 1
seed: 1
)");
  CHECK_THAT(run_ok(train("-train_steps 4 -heads 2")).err,
             ContainsSubstring("no effect: heads is 2, and 4 in the checkpoint") &&
                 ContainsSubstring("its weights, vocabulary, subwords, optimizer state, step 2"));
  const Json base_score = read_events("base/model", "valid").at(0);
  run_ok("rm -r base; " + train("-train_steps 6"));
  CHECK((tensor_bytes(checkpoint("run", 6)) == tensor_bytes(checkpoint("whole", 6))));
  const auto scores = read_events("run/model", "valid");
  CHECK(scores.size() == 3);
  CHECK(scores.at(0) == base_score);
}

TEST_CASE_METHOD(ScratchFolder,
                 "override_opts changes what the weights allow, and names the rest") {
  write_recipe("new", "a b\n", "c d\n");
  const Path base = source_dir() / "tests/fixtures/format-1/model_step_300.safetensors";
  std::filesystem::copy_file(base, "base");
  const std::string command =
      "onmt-train -config new.yaml -train_from base -save_model run/model -train_steps 301 ";
  CHECK_THAT(refusal(command + "-override_opts -heads 1 -add_ffnbias"),
             ContainsSubstring("model: add_ffnbias is true, and false in the checkpoint. Remove"));
  CHECK_THAT(refusal(command + "-transforms tokenize normalize"),
             ContainsSubstring("in another way"));
  CHECK_THAT(refusal(command + "-override_opts -transforms tokenize prefix -src_prefix xx"),
             ContainsSubstring("the tag 'xx'"));
  run_ok(command + "-override_opts -heads 1");
  Json expected = metadata(base, "model");
  REQUIRE(expected["heads"] != 1);
  expected["heads"] = 1;
  CHECK(metadata(checkpoint("run", 301), "model") == expected);
  CHECK_THAT(refusal(command + "-update_vocab"), ContainsSubstring("was not when the run began"));
}

TEST_CASE_METHOD(ScratchFolder,
                 "update_vocab carries every row by token, and starts the others anew") {
  // Each side loses one word, gains three, and has the others in another order.
  write_recipe("old", "a a a a b b b c c d\nd c b a\n", "w w w w x x x y y z\nz y x w\n");
  write_recipe("new", "c c c c e b b f g\ng a b c\n", "t t t t z z z u x v\nv w z t\n");
  const std::string model =
      "-encoder_type transformer -decoder_type transformer -position_encoding -layers 1 "
      "-hidden_size 8 -heads 2 -transformer_ff 8 -param_init 0.3";
  run_ok(
      "onmt-train -config old.yaml -save_model base/model -train_steps 3 -seed 1 -optim adam "
      "-learning_rate 0.01 -average_decay 0.1 " +
      model);
  // A step that moves neither the weights, nor the moments, nor the average.
  const std::string still =
      "-seed 2 -optim adam -learning_rate 1e-30 -adam_beta1 0.999999999999999 -adam_beta2 "
      "0.999999999999999 -average_decay 0.1 -average_every 100 ";
  run_ok("onmt-train -config new.yaml -save_model fresh/model -train_steps 1 " + still + model);
  const std::string command =
      "onmt-train -config new.yaml -train_from base/model -update_vocab -save_model run/model " +
      still;
  CHECK_THAT(run_ok(command + "-train_steps 4").err,
             ContainsSubstring("7 src tokens are kept, 3 are new and 1 are dropped"));
  run_ok("rm new.vocab.*; " + command + "-train_steps 5");

  const Json former_vocabulary = metadata(checkpoint("base", 3), "vocabulary");
  const Json vocabulary = metadata(checkpoint("fresh", 1), "vocabulary");
  REQUIRE(metadata(checkpoint("run", 5), "vocabulary") == vocabulary);
  const auto former = read_tensors(checkpoint("base", 3));
  const auto fresh = read_tensors(checkpoint("fresh", 1));
  int tables = 0;
  for (const auto& [name, values] : read_tensors(checkpoint("run", 5))) {
    CAPTURE(name);
    std::vector<float> expected = former.at(name);
    if (name.ends_with("embeddings.weight") || name.find("generator") != std::string::npos) {
      const char* side = name.find("encoder") == std::string::npos ? "tgt" : "src";
      expected = with_kept_rows(fresh.at(name), vocabulary[side]["tokens"], expected,
                                former_vocabulary[side]["tokens"]);
      ++tables;
    }
    CHECK(std::ranges::equal(values, expected, are_close));
  }
  CHECK(tables == 4 * 4);
}

}  // namespace
}  // namespace onmt::test
