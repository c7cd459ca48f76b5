#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

TEST_CASE_METHOD(KeptRun, "the kept quantized releases of format 1 still translate") {
  for (const char* form : {"float16", "bfloat16", "int8", "int8_float16", "int8_bfloat16"}) {
    INFO(form);
    CHECK(run_ok(fmt::format("onmt-translate -model released_{}.safetensors < train.src", form))
              .out == read_file("train.tgt"));
  }
}

TEST_CASE_METHOD(KeptRun, "an int8 release can be inspected, averaged, trained on and exported") {
  const std::string int8 = "released_int8.safetensors";
  CHECK(Json::parse(run_ok("onmt-model info -m " + int8).out).at("quantization") == "int8");

  run_ok("onmt-model average -o mean -m released_float16.safetensors " + int8);
  run_ok(
      "onmt-train -config recipe.yaml -save_data new/data -save_model new/model -train_steps 1 "
      "-learning_rate 1e-6 -reset_optim all -train_from " +
      int8);
  const std::string name = "model.embeddings.weight";
  const auto original = read_tensors("model_step_300.safetensors").at(name);
  const auto within = [](float left, float right) { return std::abs(left - right) < 0.01; };
  CHECK(std::ranges::equal(read_tensors("mean").at(name), original, within));
  CHECK(std::ranges::equal(read_tensors(checkpoint("new", 1)).at(name), original, within));

  const Outcome exported =
      run_ok("onmt-model release -format ctranslate2 -o new/export -m " + int8);
  CHECK_THAT(exported.err,
             ContainsSubstring("encode it by SentencePiece with shared_subwords.model"));
  CHECK(read_file("new/export/shared_subwords.model") == read_file("data.subwords.model"));
}

}  // namespace
}  // namespace onmt::test
