#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/json_fwd.h"
#include "data/options/settings.h"
#include "onmt/model/spec.h"

// A ModelSpec as named options: in recipes, in checkpoints and for exporters. All of this derives
// from the one list of fields in spec_options.cpp.

namespace onmt {

// The three groups of the page of options.
std::vector<OptionSpec> model_rows();
std::vector<OptionSpec> transformer_rows();
std::vector<OptionSpec> rnn_rows();

// Each field that applies to this kind of model, as the settings have it, with no rule applied.
ModelSpec spec_from_settings(std::string_view decoder_type, const Settings& settings);

// The next two are in recipe_options.cpp.

// Replaces layers, hidden_size and word_vec_size by their keys for each side. A positive joint
// value overrides a side's own, unless that comes from a stronger origin, as a flag is to the
// recipe.
Settings with_sizes_by_side(Settings settings);

// Warns of options that the model has no use for. Throws UsageError if they contradict each other.
ModelSpec read_model_spec(const Settings& given);

// An object with the value of every option that applies to this model, under the recipe's keys.
// It is what train_from inherits.
Json spec_values(const ModelSpec& spec);

// What a checkpoint stores: spec_values, without the options added after format 1 that have their
// default. So an earlier release can open every model that it is able to run.
Json spec_to_json(const ModelSpec& spec);

// Reads either of those. An absent option that was added after format 1 keeps its default; for any
// other, this throws Json::exception. It skips unknown keys and names, so a caller with unchecked
// input compares that with spec_values of the result.
ModelSpec spec_from_json(const Json& json);

// By key: "heads is 8, and 4 in the checkpoint", for each option of both models that differs.
std::map<std::string, std::string> spec_differences(const ModelSpec& stored,
                                                    const ModelSpec& wanted);

// An option that an exporter can express.
struct SupportedOption {
  std::string_view key;     // As in spec_values.
  std::string_view values;  // Separated by spaces; empty for any value.
};

// The first option, as "key: value", that is listed with other values, or is not listed and does
// not have its default. Empty if there is none.
std::string unsupported_option(const ModelSpec& spec, std::span<const SupportedOption> supported);

}  // namespace onmt
