// Inherits the options of the checkpoint's model.

#include <fmt/ranges.h>

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/model/spec_options.h"
#include "onmt/recipe/train_from/recipe_merger.h"

namespace onmt {
namespace {

// The key that the user wrote, for messages. A side's size, such as enc_layers, may have come from
// the key for both sides.
std::string written_name(const Settings& written, const std::string& key) {
  std::string joint;
  if (key.ends_with("_layers")) joint = "layers";
  if (key.ends_with("_hid_size")) joint = "hidden_size";
  if (key.ends_with("_word_vec_size")) joint = "word_vec_size";
  const bool is_joint = written.has(joint) && written.integer(joint) > 0 &&
                        (!written.has(key) || written.origin(key) <= written.origin(joint));
  return is_joint ? joint : key;
}

// The checkpoint's options with hidden_size spelled out by side, as with_sizes_by_side does it.
std::map<std::string, Words> by_side(std::map<std::string, Words> model) {
  const Words width = model.extract("hidden_size").mapped();
  for (const char* key : {"enc_hid_size", "dec_hid_size", "src_word_vec_size", "tgt_word_vec_size"})
    model.try_emplace(key, width);
  return model;
}

// Replaces the switch brnn by the encoder_type that it stands for.
void spell_out_brnn(RecipeMerger& merger) {
  const Settings& settings = merger.recipe.settings;
  if (!settings.boolean("brnn") || settings.text("encoder_type") == "transformer") return;
  merger.set("encoder_type", {"brnn"}, settings.origin("brnn"));
  merger.set("brnn", {"false"});
}

// Overriding a Transformer with an RNN, or the reverse, would otherwise end in a misleading error
// about sizes.
void require_same_kind(const RecipeMerger& merger) {
  const Words& stored = merger.checkpoint.model.at("decoder_type");
  if (!merger.states("decoder_type") || !merger.differs("decoder_type", stored)) return;
  throw UsageError(fmt::format(
      "override_opts: the weights of {} are for another kind of model: {}. Remove the recipe's "
      "model, or switch override_opts off",
      merger.checkpoint.name, merger.difference("decoder_type", "decoder_type", stored)));
}

// Whether the recipe's value is another spelling of the stored one, or is a preset's
// position_encoding, which yields to relative or rotary positions in any case.
bool only_seems_to_differ(const RecipeMerger& merger, const std::string& key, const Words& stored) {
  const Settings& settings = merger.recipe.settings;
  const auto number = [&](const char* name) -> std::int64_t {
    const auto found = merger.checkpoint.model.find(name);
    return found == merger.checkpoint.model.end() ? 0
                                                  : parse_integer(found->second.at(0)).value_or(0);
  };
  if (key == "pos_ffn_activation_fn")
    return settings.text(key) == "silu" && stored == Words{"gated-silu"};
  if (key == "rotary_dim")
    return settings.integer(key) == 0 &&
           number("rotary_dim") * number("heads") == number("hidden_size");
  return key == "position_encoding" && settings.origin(key) < Origin::recipe &&
         number("max_relative_positions") != 0;
}

// A run keeps its own, and a new one keeps its frozen matrices as they are stored.
void inherit_frozen_precision(RecipeMerger& merger) {
  const Settings& settings = merger.recipe.settings;
  const CheckpointOptions& checkpoint = merger.checkpoint;
  if (checkpoint.is_of_this_run) {
    merger.take_unstated("frozen_precision");
  } else if (!merger.states("frozen_precision") && !checkpoint.matrix_precision.empty() &&
             !settings.boolean("update_vocab") && settings.text("decoder_type") != "rnn") {
    merger.set("frozen_precision", {checkpoint.matrix_precision});
  }
}

}  // namespace

void inherit_model(RecipeMerger& merger) {
  Settings& settings = merger.recipe.settings;
  const Settings written = settings;
  settings = with_sizes_by_side(written);
  spell_out_brnn(merger);
  const bool overrides = settings.boolean("override_opts");
  if (overrides) require_same_kind(merger);
  Words differences;
  for (const auto& [key, stored] : by_side(merger.checkpoint.model)) {
    if (merger.states(key) && !only_seems_to_differ(merger, key, stored)) {
      if (!merger.differs(key, stored)) continue;
      const std::string difference = merger.difference(written_name(written, key), key, stored);
      if (std::ranges::count(differences, difference) == 0) differences.push_back(difference);
      if (overrides) continue;
    }
    if (key.ends_with("_word_vec_size") && !merger.checkpoint.model.contains(key)) {
      settings.erase(key);  // A Transformer's embeddings are as wide as hidden_size.
    } else {
      merger.set(key, stored);
    }
  }
  inherit_frozen_precision(merger);
  if (overrides) {
    merger.replaced.insert(merger.replaced.end(), differences.begin(), differences.end());
  } else if (!differences.empty()) {
    log::warning(
        "The model is that of {}, so these have no effect: {}. Remove them, or set override_opts",
        merger.checkpoint.name, fmt::join(differences, "; "));
  }
}

}  // namespace onmt
