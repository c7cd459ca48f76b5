#include "onmt/decode/ensemble.h"

#include <algorithm>

#include "data/errors.h"
#include "onmt/device/allocator.h"
#include "onmt/device/out_of_memory.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"

namespace onmt {
namespace {

bool have_same_subwords(const PipelineSettings& one, const PipelineSettings& other) {
  return std::ranges::all_of(kSides, [&](Side side) {
    const SharedSubwordModel& ours = one.subword_models[side];
    const SharedSubwordModel& theirs = other.subword_models[side];
    return ours && theirs ? ours->bytes() == theirs->bytes() : ours == theirs;
  });
}

// At the peak of loading.
std::uint64_t weight_bytes(const ModelDescription& description, const Device& device) {
  const auto shapes = description.make_model(device.operand_type, at::kMeta);
  const ParameterSet& parameters = shapes->parameters();
  if (!device.packed_type) return parameters.value_bytes() + parameters.operand_bytes();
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

Ensemble::Ensemble(std::span<const Path> checkpoints) {
  for (const Path& path : checkpoints) {
    descriptions_.push_back(read_model_description(files_.emplace_back(path)));
    const ModelDescription& first = descriptions_[0];
    const ModelDescription& own = descriptions_.back();
    if (descriptions_.size() > 1 &&
        (own.vocabularies.source != first.vocabularies.source ||
         own.vocabularies.target != first.vocabularies.target ||
         !have_same_subwords(own.pipeline, first.pipeline) ||
         !describe_conflicts(own, own.options, first.pipeline).empty())) {
      throw UsageError(
          fmt::format("model: {} and {} have different vocabularies or transforms, so they cannot "
                      "be an ensemble",
                      files_[0].name(), files_.back().name()));
    }
  }
}

std::vector<const Model*> Ensemble::load(const Device& device, const MemoryBudget& budget) {
  constexpr std::uint64_t kOneSentence = 8 * kMebibyte;
  const std::uint64_t host = resident_other_bytes() + compute_overhead_bytes();
  std::uint64_t weights = 0;
  for (const ModelDescription& each : descriptions_) weights += weight_bytes(each, device);
  const std::uint64_t least = weights + budget.other_bytes(host) + kOneSentence;
  const auto read_all = [&] {
    for (std::size_t index = 0; index < files_.size(); ++index) {
      const TensorFile& file = files_[index];
      // Its values are not touched before it is loaded, and are then replaced one at a time.
      if (device.packed_type) limit_tensor_bytes(UINT64_MAX);
      models_.push_back(descriptions_[index].make_model(device.operand_type, device.place));
      if (device.packed_type) {
        models_.back()->load_packed(*device.packed_type, [&](const ops::Parameter& parameter) {
          read_weight(file, parameter);
        });
      } else {
        read_weights(file, models_.back()->parameters());
      }
      log::info("Loaded {}", file.name());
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
