#include "onmt/formats/checkpoint/model_file.h"
#include "data/vocabulary_file.h"
#include "tests/support/checks.h"
#include "tests/support/models.h"

namespace onmt::test {
namespace {

ModelDescription sample_description() {
  const auto vocabulary = [](const std::string& word) {
    return build_vocabulary({.entries = {{.token = word}}}, {}, {}).vocabulary;
  };
  ModelSpec options = small_model_options();
  options.norm.position = NormPosition::post;
  return {.options = options,
          .vocabularies = {.source = vocabulary("\"quoted\\"), .target = vocabulary("ü")},
          .pipeline = {.transforms = {"prefix"},
                       .options = {{"src_prefix", Tokens{"<2de>"}}},
                       .tags = {"<2de>"}}};
}

TEST_CASE_METHOD(ScratchFolder, "a model comes back whole from its file") {
  const ModelDescription description = sample_description();
  const auto model = random_model(description.options, at::kFloat, 5);
  write_tensor_file("model", describe_model(description, model->parameters()));

  const TensorFile file("model");
  const ModelDescription read = read_model_description(file);
  CHECK(read.options == description.options);
  CHECK(read.vocabularies.source == description.vocabularies.source);
  CHECK(read.vocabularies.target == description.vocabularies.target);
  for (const Side side : kSides)
    CHECK(read.pipeline.affix(kPrefix, side) == description.pipeline.affix(kPrefix, side));
  const auto loaded = read.make_model(at::kBFloat16);
  read_weights(file, loaded->parameters());
  for (std::size_t index = 0; index < model->parameters().all().size(); ++index) {
    const ops::Parameter& parameter = loaded->parameters().all()[index];
    const at::Tensor& expected = model->parameters().all()[index].value;
    CHECK(parameter.value.equal(expected));
    CHECK(parameter.compute_weight.equal(expected.to(parameter.compute_weight.scalar_type())));
  }
}

TEST_CASE_METHOD(ScratchFolder, "a model option from a later release is refused by name") {
  const ModelDescription description = sample_description();
  TensorFileContent content =
      describe_model(description, random_model(description.options, at::kFloat, 5)->parameters());
  content.metadata["model"].insert(1, R"("num_experts":4,)");
  write_tensor_file("model", content);
  CHECK_THAT(error_of([] { read_model_description(TensorFile("model")); }),
             ContainsSubstring("sets num_experts to 4"));
}

}  // namespace
}  // namespace onmt::test
