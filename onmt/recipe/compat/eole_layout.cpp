#include "onmt/recipe/compat/eole_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/environment.h"
#include "data/base/errors.h"
#include "data/base/sides.h"
#include "data/base/text.h"
#include "onmt/recipe/compat/foreign_options.h"

namespace onmt {
namespace {

using yaml::Entry;

// Turns the sections of one file into flat entries under this toolkit's keys.
class Flattener {
 public:
  Flattener(Path path, Command command, Faults& faults)
      : path_(std::move(path)), command_(command), faults_(faults) {}

  void add_top_level(const Entry& entry) {
    if (entry.key == "training") {
      for (const Entry& inner : section(entry)) add_training(inner);
    } else if (entry.key == "transforms_configs") {
      for (const Entry& transform : section(entry)) {
        for (const Entry& inner : section(transform)) add(inner, inner.key);
      }
    } else if (entry.key == "model") {
      add_model(entry);
    } else if (entry.key == "inference") {
      add(entry, entry.key, "true");
    } else if (entry.key == "model_path" && command_ != Command::translate) {
      throw UsageError(
          fmt::format("{}: for training, model_path belongs under training", entry.place));
    } else {
      add(entry, entry.key == "model_path" ? "model" : entry.key);
    }
  }

  // Eole's defaults differ from OpenNMT-py's. They hold for a recipe with a model and no preset.
  void set_defaults(Recipe& recipe) const {
    Settings& settings = recipe.settings;
    const auto set = [&](std::string_view key, const char* value) {
      settings.set(*find_option(recipe.groups, Command::train, key), {value}, Origin::layout,
                   "Eole's default");
    };
    if (!has_model_ || settings.has("preset") || !text_of("preset").empty()) return;
    for (const char* key : {"enc_hid_size", "dec_hid_size"}) set(key, "512");
    const std::string relative = settings.is_given("max_relative_positions")
                                     ? settings.text("max_relative_positions")
                                     : text_of("max_relative_positions");
    if (!refuses_sinusoids_ && (relative.empty() || relative == "0"))
      set("position_encoding", "true");
    if (relative == "-1") set("rotary_interleave", "true");
    if (!text_of("decoder_type").starts_with("transformer")) {
      for (const char* key : {"src_word_vec_size", "tgt_word_vec_size"}) set(key, "512");
      return;
    }
    set("norm_eps", "1e-5");
    set("add_final_linear_bias", "false");
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return flat_; }

 private:
  [[nodiscard]] std::vector<Entry> section(const Entry& entry) const {
    if (entry.value.is_null() || entry.value.is_mapping())
      return entry.value.entries(path_, &faults_);
    throw UsageError(
        fmt::format("{}: {:.80} must have keys indented under it", entry.place, entry.key));
  }

  [[nodiscard]] std::string text_of(std::string_view key) const {
    const auto found = std::ranges::find(flat_, key, &Entry::key);
    return found == flat_.end() ? "" : found->value.text();
  }

  void add(const Entry& entry, std::string key) {
    flat_.push_back(with_variables({std::move(key), entry.place, entry.value}));
  }

  void add(const Entry& entry, std::string key, const std::string& value) {
    flat_.push_back(with_variables({std::move(key), entry.place, yaml::Value(value)}));
  }

  void add_training(const Entry& entry) {
    const std::string& text = entry.value.text();
    if (entry.key == "model_path" && !text.empty()) {
      add(entry, "save_model", (Path(text) / "model").string());
    } else if (entry.key == "compute_dtype" && !text.empty()) {
      add(entry, "model_dtype", present_value(entry.key, text));
    } else {
      add(entry, entry.key);
    }
  }

  void add_model(const Entry& model) {
    has_model_ = true;
    BothSides<std::vector<Entry>> stacks;
    for (const Entry& entry : section(model)) {
      if (entry.key == "encoder" || entry.key == "decoder") {
        stacks[entry.key == "encoder" ? Side::source : Side::target] = section(entry);
      } else if (entry.key == "embeddings") {
        for (const Entry& inner : section(entry)) add_model_key(inner);
      } else {
        add_model_key(entry);
      }
    }
    add_stack(stacks.source, "enc", stacks.target);
    add_stack(stacks.target, "dec", stacks.source);
    if (text_of("position_encoding_type") == "Learned" && !n_positions_.empty()) {
      flat_.push_back(with_variables({"n_positions", model.place, yaml::Value(n_positions_)}));
      return;
    }
    if (relative_.empty() != n_positions_.empty()) {
      throw UsageError(fmt::format(
          "{}: set position_encoding_type: Relative and n_positions together, or neither",
          model.place));
    }
    if (relative_.empty()) return;
    flat_.push_back(
        with_variables({"max_relative_positions", relative_, yaml::Value(n_positions_)}));
  }

  // Adds the keys of the encoder or the decoder. `other` has those of the other one.
  void add_stack(const std::vector<Entry>& own, const std::string& prefix,
                 const std::vector<Entry>& other) {
    const Tokens of_both = split_tokens(
        "heads transformer_ff mlp_activation_fn layer_norm norm_eps add_qkvbias add_ffnbias "
        "add_final_linear_bias position_encoding_type max_relative_positions rope_config rnn_type");
    for (const Entry& entry : own) {
      if (entry.key == "layers" || entry.key == "hidden_size") {
        add(entry, prefix + (entry.key == "layers" ? "_layers" : "_hid_size"));
        continue;
      }
      if (std::ranges::count(of_both, entry.key) >
          std::ranges::count(other, entry.key, &Entry::key)) {
        throw UsageError(fmt::format(
            "{}: {} is the same for encoder and decoder here; move it up, directly under model",
            entry.place, entry.key));
      }
      add_model_key(entry);
    }
  }

  void add_model_key(const Entry& entry) {
    const std::string& text = entry.value.text();
    if (entry.key == "rope_config") {
      for (const Entry& inner : section(entry)) add(inner, inner.key);
    } else if (entry.key == "architecture") {
      // rnn is the default, and leaves room for an encoder_type of brnn.
      if (text.empty() || text == "custom" || text == "rnn") return;
      for (const char* key : {"encoder_type", "decoder_type"}) add(entry, key, text);
    } else if (entry.key == "mlp_activation_fn") {
      add(entry, "pos_ffn_activation_fn", text == "silu" ? "swish" : text);
    } else if (entry.key == "position_encoding_type") {
      add_positions(entry);
    } else if (entry.key == "n_positions") {
      n_positions_ = text;
    } else if (entry.key == "global_attention" && entry.value.is_null()) {
      add(entry, entry.key, "none");
    } else {
      add(entry, entry.key);
    }
  }

  void add_positions(const Entry& entry) {
    refuses_sinusoids_ = entry.value.is_null();
    const std::string& type = entry.value.text();
    if (type == "Rotary") {
      add(entry, "max_relative_positions", "-1");
    } else if (type == "Relative") {
      relative_ = entry.place;
    } else if (!entry.value.is_null()) {
      add(entry, entry.key);
    }
  }

  Path path_;
  Command command_;
  Faults& faults_;
  std::vector<Entry> flat_;
  bool has_model_ = false;
  bool refuses_sinusoids_ = false;
  std::string relative_;  // The file and line that ask for relative positions, if any do.
  std::string n_positions_;
};

// Replaces each ${NAME} with the value of that environment variable.
std::string expand(std::string text, const std::string& place) {
  for (std::size_t start = text.find("${"); start != std::string::npos;) {
    const std::size_t end = text.find('}', start);
    if (end == std::string::npos) break;
    const std::string name = text.substr(start + 2, end - start - 2);
    const auto value = environment_variable(name.c_str());
    if (!value)
      throw UsageError(fmt::format("{}: the environment variable {:.80} is not set", place, name));
    text.replace(start, end + 1 - start, *value);
    start = text.find("${", start + value->size());
  }
  return text;
}

}  // namespace

bool has_eole_layout(const std::vector<Entry>& top_level) {
  return std::ranges::any_of(top_level, [](const Entry& entry) {
    return entry.key == "training" || entry.key == "transforms_configs" ||
           entry.key == "model_path" || (entry.key == "model" && entry.value.is_mapping());
  });
}

Entry with_variables(const Entry& entry) {
  auto words = entry.value.is_null() ? std::nullopt : entry.value.words();
  if (!words || words->empty()) return entry;
  for (std::string& word : *words) word = expand(word, entry.place);
  return {.key = entry.key,
          .place = entry.place,
          .value = entry.value.is_scalar() ? yaml::Value(words->front()) : yaml::Value(*words)};
}

std::vector<Entry> flatten_eole_layout(const std::vector<Entry>& top_level, const Path& path,
                                       Recipe& recipe) {
  Flattener flattener(path, recipe.command, recipe.faults);
  for (const Entry& entry : top_level) recipe.faults.check([&] { flattener.add_top_level(entry); });
  flattener.set_defaults(recipe);
  return flattener.entries();
}

}  // namespace onmt
