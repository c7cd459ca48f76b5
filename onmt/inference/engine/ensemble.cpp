#include "onmt/inference/engine/ensemble.h"

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/runtime/memory_budget.h"
#include "transforms/pipeline.h"

namespace onmt {
namespace {

bool have_same_subwords(const PipelineSettings& one, const PipelineSettings& other) {
  return std::ranges::all_of(kSides, [&](Side side) {
    const SharedSubwordModel& ours = one.subword_models[side];
    const SharedSubwordModel& theirs = other.subword_models[side];
    return ours && theirs ? ours->bytes() == theirs->bytes() : ours == theirs;
  });
}

// The most memory that the model's weights take while it is loaded.
std::uint64_t weight_bytes(const ModelDescription& description, const Device& device) {
  const auto shapes = description.make_model(device.compute_type, at::kMeta);
  const ParameterSet& parameters = shapes->parameters();
  if (!device.packed_type) return parameters.value_bytes() + parameters.compute_weight_bytes();
  const ops::Parameter* source = &shapes->embeddings(Side::source);
  const ops::Parameter* target = &shapes->embeddings(Side::target);
  const ops::Parameter* output = shapes->output_layer().weight;
  const std::uint64_t tables =
      source->value.nbytes() + (source == target ? 0 : target->value.nbytes());
  const std::uint64_t packed =
      parameters.value_bytes() - tables + (output == target ? output->value.nbytes() : 0);
  return tables + (*device.packed_type == at::kChar ? packed / 4 : packed);
}

}  // namespace

Ensemble::Ensemble(std::span<const Path> checkpoints, const std::optional<Path>& base_model) {
  for (const Path& path : checkpoints) {
    const ModelDescription& own = files_.emplace_back(TensorFile(path), base_model).description();
    const ModelDescription& first = description();
    if (files_.size() > 1 && (own.vocabularies.source != first.vocabularies.source ||
                              own.vocabularies.target != first.vocabularies.target ||
                              !have_same_subwords(own.pipeline, first.pipeline) ||
                              !describe_conflicts(own, own.options, first.pipeline).empty())) {
      throw UsageError(
          fmt::format("model: {} and {} have different vocabularies or transforms, so they cannot "
                      "be an ensemble",
                      checkpoints[0].string(), path.string()));
    }
  }
  if (base_model && std::ranges::none_of(files_, is_adapter, &MergedModel::file))
    log::warning("base_model has no effect: the model is no adapter");
}

std::vector<Path> Ensemble::bases() const {
  std::vector<Path> paths;
  for (const MergedModel& file : files_) {
    if (const auto& base = file.base()) paths.emplace_back(base->name());
  }
  return paths;
}

std::vector<const Model*> Ensemble::load(const Device& device, const MemoryBudget& budget) {
  constexpr std::uint64_t kOneSentence = 8 * kMebibyte;
  const std::uint64_t host = resident_other_bytes() + compute_overhead_bytes() +
                             (transform_cache_bytes(description().pipeline, UINT32_MAX) / 2);
  std::uint64_t weights = 0;
  for (const MergedModel& file : files_) weights += weight_bytes(file.description(), device);
  const std::uint64_t least = weights + budget.other_bytes(host) + kOneSentence;
  const auto read_all = [&] {
    for (const MergedModel& file : files_) {
      models_.emplace_back(file.description().make_model(device.compute_type, device.place))
          ->parameters()
          .fill(file.weights(), device.packed_type);
      log::info("Loaded {}{}", file.file().name(),
                file.base() ? ", an adapter of " + file.base()->name() : "");
    }
  };
  if (least > budget.limit() || !fits_in_memory(read_all)) {
    throw UsageError(
        fmt::format("translating needs at least {}, of which the weights take {}, and must stay "
                    "within {}; give it more memory",
                    format_bytes(least), format_bytes(weights), budget.describe()));
  }
  std::vector<const Model*> loaded;
  loaded.reserve(models_.size());
  for (const auto& model : models_) loaded.push_back(model.get());
  return loaded;
}

}  // namespace onmt
