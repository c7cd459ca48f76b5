#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "data/base/sides.h"
#include "data/options/fields.h"

// How a transform declares its options. It keeps them in a plain struct in its own file, and
// lists the members once:
//
//   TransformFields<UppercaseOptions> uppercase_fields() {
//     return {{"upper_corpus_ratio", &UppercaseOptions::share, kShare, "The share of pairs."}};
//   }
//
// The help, the recipe's keys and the checkpoint's JSON all derive from that list.

namespace onmt {

// The values of the options of all transforms in a pipeline, under the keys and in the types that
// a checkpoint stores. An absent key stands for its default.
using OptionValue = std::variant<bool, std::int64_t, double, std::string, Tokens>;
using OptionValues = std::map<std::string, OptionValue, std::less<>>;

// Leaves `value` as it is if the key is absent.
template <class Value>
void load_option(const OptionValues& values, std::string_view key, Value& value) {
  if (const auto found = values.find(key); found != values.end()) {
    value = std::get<Value>(found->second);
  }
}

// One transform's options, for code that does not know its struct.
struct TransformOptions {
  std::vector<OptionSpec> rows;  // For the parser and the help.
  OptionValues defaults;         // Every key that is stored for this transform.
  // Keys that are newer than the transform. They are left out while they have their defaults, so
  // that the digests in older checkpoints and pretokenized files stay valid.
  Tokens stored_only_if_set;
};

// Binds a key to a member, whose type must be one of OptionValue's.
template <class Options>
struct TransformField {
  // Declares the option as field() does, with the member's type and default.
  template <class Value>
  TransformField(std::string_view key, Value Options::* member, Range range, std::string_view help)
      : TransformField(field(key, member, range, help).option, member) {}
  template <class Value>
  TransformField(std::string_view key, Value Options::* member, std::string_view help)
      : TransformField(key, member, Range{}, help) {}

  // Declares no option: another module declares the key, or the value comes from the corpus.
  template <class Value>
  TransformField(std::string_view key, Value Options::* member)
      : TransformField(OptionSpec{.name = key}, member) {}

  // Takes a row written by hand, for an option that a recipe spells otherwise than its member.
  template <class Value>
  TransformField(OptionSpec declared, Value Options::* member)
      : row(std::move(declared)),
        fallback(Options().*member),
        load([key = row.name, member](const OptionValues& values, Options& options) {
          load_option(values, key, options.*member);
        }) {}

  OptionSpec row;  // Without help if the field declares no option.
  OptionValue fallback;
  std::function<void(const OptionValues&, Options&)> load;
};

// All options of one transform, in the order of the help.
template <class Options>
class TransformFields {
 public:
  TransformFields(std::initializer_list<TransformField<Options>> fields) : fields_(fields) {}

  [[nodiscard]] TransformOptions options() const {
    TransformOptions declared;
    for (const TransformField<Options>& each : fields_) {
      if (!each.row.help.empty()) declared.rows.push_back(each.row);
      declared.defaults.emplace(each.row.name, each.fallback);
    }
    return declared;
  }

  [[nodiscard]] Options read(const OptionValues& values) const {
    Options filled;
    for (const TransformField<Options>& each : fields_) each.load(values, filled);
    return filled;
  }

 private:
  std::vector<TransformField<Options>> fields_;
};

inline constexpr std::string_view kSameForTargetHelp = "The same for the target.";

// The key of an option that each side has: "tgt_prefix" for the target and "prefix".
std::string side_key(Side side, std::string_view name);

// The same, but the source's key if the side's own is unset.
std::string side_or_source_key(const Settings& settings, Side side, std::string_view name);

// Throws UsageError, naming the option `key`, unless each name is that of a Unicode script.
void require_script_names(const Words& names, std::string_view key);

}  // namespace onmt
