#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <cmath>

#include "onmt/formats/checkpoint/quantization.h"
#include "tests/formats/released_model.h"

namespace onmt::test {
namespace {

TEST_CASE("each row is scaled so that its largest weight is 127, and rounded to even") {
  const auto [values, scales] = scale_rows(
      at::tensor({-254.0F, 1.0F, 3.0F, 0.0F, 0.0F, 0.0F, 0.25F, -0.1F, 0.0F, 1e-38F, 0.0F, 0.0F})
          .view({4, 3}));
  CHECK(values.scalar_type() == at::kChar);
  CHECK(
      values.flatten().to(at::kInt).equal(at::tensor({-127, 0, 2, 0, 0, 0, 127, -51, 0, 3, 0, 0})));
  CHECK(scales.equal(at::tensor({0.5F, 1.0F, 508.0F, std::numeric_limits<float>::max()})));
}

TEST_CASE_METHOD(
    ScratchFolder,
    "a quantized release has the promised types, and reads back within their precision") {
  struct Form {
    std::string given;
    std::string name;
    at::ScalarType matrices;
    at::ScalarType vectors;
  };
  ModelSpec options = small_model_options();
  options.absolute_positions = false;
  options.attention.max_relative_position = 2;
  const SavedModel saved(options);
  for (const auto& [given, name, matrices, vectors] :
       std::vector<Form>{{"fp32", "float32", at::kFloat, at::kFloat},
                         {"fp16", "float16", at::kHalf, at::kHalf},
                         {"float16", "float16", at::kHalf, at::kHalf},
                         {"bf16", "bfloat16", at::kBFloat16, at::kBFloat16},
                         {"bfloat16", "bfloat16", at::kBFloat16, at::kBFloat16},
                         {"int8", "int8", at::kChar, at::kFloat},
                         {"int8_float32", "int8", at::kChar, at::kFloat},
                         {"int8_float16", "int8_float16", at::kChar, at::kHalf},
                         {"int8_bfloat16", "int8_bfloat16", at::kChar, at::kBFloat16}}) {
    INFO(given);
    saved.release("-o small -quantization " + given);
    const TensorFile file("small");
    CHECK(file.metadata("quantization") == '"' + name + '"');
    const auto model = read_model_description(file).make_model(at::kFloat);
    read_weights(file, model->parameters());
    for (const ops::Parameter& parameter : model->parameters().all()) {
      INFO(parameter.name);
      const at::Tensor original = saved.weights(parameter.name);
      const bool is_matrix = original.dim() == 2 && !parameter.name.ends_with("distances.weight");
      const at::ScalarType type = is_matrix ? matrices : vectors;
      const std::string stored = "model." + parameter.name;
      CHECK(file.read(type == at::kChar ? stored + ".int8" : stored).scalar_type() == type);
      if (type != at::kChar) {
        CHECK(parameter.value.equal(original.to(type).to(at::kFloat)));
        continue;
      }
      CHECK_FALSE(file.has_tensor(stored));
      const at::Tensor half_steps = original.abs().amax(1, /*keepdim=*/true).div(253.9);
      CHECK(parameter.value.sub(original).abs().le(half_steps).all().item<bool>());
    }
  }
}

TEST_CASE_METHOD(ScratchFolder, "what a quantization cannot hold is refused by name") {
  const SavedModel saved;
  CHECK_THAT(saved.refusal("-o out -q int4"), ContainsSubstring("int4"));
  CHECK_THAT(saved.refusal("-o out -q int16"),
             ContainsSubstring("int16 needs -format ctranslate2"));

  const at::Tensor weight = saved.weights("generator.bias")[5];
  weight.fill_(-65520);  // The first that fp16 rounds to infinity.
  for (const char* flags : {"-q float16", "-q int8_float16", "-q float16 -format ctranslate2"}) {
    CHECK_THAT(saved.refusal(fmt::format("-o out {}", flags)),
               ContainsSubstring("bias has a weight of size 65520, too large for float16"));
  }
  saved.release("-o wide -q bfloat16");
  weight.fill_(-65519);
  saved.release("-o narrow -q float16");
  weight.fill_(NAN);
  CHECK_THAT(saved.refusal("-o out -q int8"),
             ContainsSubstring("generator.bias that are not finite"));
  CHECK(list_files(".") == Tokens{"model", "narrow", "stderr.log", "wide"});
}

TEST_CASE_METHOD(ScratchFolder, "int8 weights with impossible scales are refused") {
  const auto refusal = [](const at::Tensor& scales) {
    TensorFileContent content;
    add_scaled_rows(content, "w", {.values = at::zeros({2, 3}, at::kChar), .scales = scales});
    write_tensor_file("file", content);
    return error_of<DataError>(
        [] { read_plain_or_scaled(TensorFile("file"), "w", at::zeros({2, 3})); });
  };
  for (const float scale : {0.0F, -1.0F, NAN, INFINITY})
    CHECK_THAT(refusal(at::tensor({1.0F, scale})), ContainsSubstring("not a positive number"));
  CHECK_THAT(refusal(at::tensor({1.0F})), ContainsSubstring("w.scale has shape"));
}

}  // namespace
}  // namespace onmt::test
