#include "onmt/train/resume/frozen_weights.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/formats/checkpoint/scaled_rows.h"
#include "onmt/formats/checkpoint/adapter_file.h"

namespace onmt {
namespace {

std::string stored_name(const ops::Parameter& parameter) {
  return "model." + parameter.name;
}

[[noreturn]] void refuse_other_adapters(const TensorFile& checkpoint) {
  throw UsageError(fmt::format(
      "cannot continue from {}: the options of LoRA, freeze or train_only have changed. Restore "
      "them, or choose another save_model",
      checkpoint.name()));
}

}  // namespace

void FrozenWeights::keep_types(const StoredValues& stored, const ParameterSet& parameters) {
  const TensorFile& file = stored.file();
  for (const ops::Parameter& parameter : parameters.all()) {
    const std::string name = stored_name(parameter);
    if (parameter.trains() || stored.has_new_rows(parameter)) continue;
    if (has_scaled_rows(file, name)) {
      narrowed_[parameter.name] = {.type = at::kChar, .row_scales = read_scales(file, name)};
    } else if (file.type_of(name) != at::kFloat) {
      narrowed_[parameter.name] = {.type = file.type_of(name)};
    }
  }
}

void FrozenWeights::read_adapted(const TensorFile& start, bool is_base,
                                 const ParameterSet& parameters, const TrainOptions& options) {
  if (!is_base && !(options.tuning.lora && is_adapter(start))) refuse_other_adapters(start);
  const auto opened =
      is_base ? std::nullopt : std::optional(open_base(start, options.tuning.base_model));
  const TensorFile& base = opened ? *opened : start;
  const Json entry = describe_adapters(parameters, base, folder_of(options.run.save_model));
  if (!is_base &&
      parse_json(start.metadata("adapter")).value("adapters", Json()) != entry["adapters"])
    refuse_other_adapters(start);
  adapters_ = entry.dump();
  for (const ops::Parameter& parameter : parameters.all()) {
    if (!parameter.trains()) {
      read_weight(base, parameter);
    } else if (!is_base) {
      start.read_into(stored_name(parameter), parameter.value);
      parameter.refresh_compute_weight();
    }
  }
}

void FrozenWeights::apply_to(TensorFileContent& content, const ParameterSet& parameters) const {
  if (adapters_) content.metadata["adapter"] = *adapters_;
  for (const ops::Parameter& parameter : parameters.all()) {
    const auto narrowed = narrowed_.find(parameter.name);
    if (parameter.trains() || (!adapters_ && narrowed == narrowed_.end())) continue;
    const std::string name = stored_name(parameter);
    std::erase_if(content.tensors, [&](const auto& named) { return named.first == name; });
    if (!adapters_) add_narrowed(content, name, parameter.value, narrowed->second);
  }
}

}  // namespace onmt
