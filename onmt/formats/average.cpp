#include "onmt/formats/average.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/formats/model_paths.h"
#include "onmt/log/log.h"
#include "onmt/formats/checkpoint/model_file.h"

namespace onmt {
namespace {

void require_same_model(const ModelDescription& first, const TensorFile& file) {
  const ModelDescription other = read_model_description(file);
  auto conflicts = describe_conflicts(other, first.options, first.pipeline);
  const auto subwords_differ = [&](Side side) {
    const SharedSubwordModel& ours = first.pipeline.subword_models[side];
    const SharedSubwordModel& theirs = other.pipeline.subword_models[side];
    return ours && theirs && ours->bytes() != theirs->bytes();
  };
  if (first.vocabularies.source != other.vocabularies.source ||
      first.vocabularies.target != other.vocabularies.target ||
      std::ranges::any_of(kSides, subwords_differ)) {
    conflicts.emplace_back("the vocabulary or subword model differs");
  }
  if (conflicts.empty()) return;
  throw UsageError(fmt::format("the first model cannot be averaged with the checkpoint {}: {}",
                               file.name(), fmt::join(conflicts, "; ")));
}

}  // namespace

void write_average(const AverageOptions& options) {
  std::vector<TensorFile> files;
  files.reserve(options.models.size());
  for (const Path& model : options.models) files.push_back(open_model(model));
  const auto others = std::span(files).subspan(1);
  require_output_file(options.output, files);
  const ModelDescription description = read_model_description(files[0]);
  for (const TensorFile& file : others) require_same_model(description, file);

  const auto model = description.make_model(at::kFloat);
  read_weights(files[0], model->parameters());
  for (const ops::Parameter& parameter : model->parameters().all()) {
    const at::Tensor sum = parameter.value.to(at::kDouble);
    for (const TensorFile& file : others) {
      read_weight(file, parameter);
      sum.add_(parameter.value);
    }
    parameter.value.copy_(sum.div_(std::ssize(files)));
  }
  write_tensor_file(options.output, describe_model(description, model->parameters()));
  log::info("Wrote {}", options.output.string());
}

}  // namespace onmt
