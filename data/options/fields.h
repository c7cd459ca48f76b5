#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "data/base/text.h"
#include "data/options/option.h"
#include "data/options/settings.h"

// Binds options to the members of a plain struct. A field states an option's key, range and help;
// its type and its default are those of the member:
//
//   Fields<BeamOptions> beam_fields() {
//     return {field("beam_size", &BeamOptions::beam_size, kPositive, "1 selects greedy search.")};
//   }
//
// beam_fields().options() are then the rows for the parser and the help, and
// beam_fields().read(settings) is the filled struct.

namespace onmt {

// How a member of type Value is declared, read from a recipe's words, and spelled as a default.
// An empty spelling means that there is no default.
template <class Value>
struct FieldValue;

template <>
struct FieldValue<bool> {
  static constexpr ValueType kType = ValueType::boolean;
  static bool read(const Settings& settings, std::string_view key) { return settings.boolean(key); }
  static std::string spell(bool value) { return value ? "true" : "false"; }
};

template <std::integral Value>
struct FieldValue<Value> {
  static constexpr ValueType kType = ValueType::integer;
  static Value read(const Settings& settings, std::string_view key) {
    return static_cast<Value>(settings.integer(key));
  }
  static std::string spell(Value value) { return std::to_string(value); }
};

template <>
struct FieldValue<double> {
  static constexpr ValueType kType = ValueType::real;
  static double read(const Settings& settings, std::string_view key) { return settings.real(key); }
  static std::string spell(double value) { return spell_real(value); }
};

template <class Value>
  requires std::is_enum_v<Value>
struct FieldValue<Value> {
  static constexpr ValueType kType = ValueType::choice;
  static constexpr std::string_view kChoices = kNames<Value>;
  static Value read(const Settings& settings, std::string_view key) {
    return value_named<Value>(settings.text(key));
  }
  static std::string spell(Value value) { return name_of(value); }
};

template <class Value>
  requires std::same_as<Value, std::string> || std::same_as<Value, std::filesystem::path>
struct FieldValue<Value> {
  static constexpr ValueType kType =
      std::same_as<Value, std::string> ? ValueType::text : ValueType::path;
  static Value read(const Settings& settings, std::string_view key) { return settings.text(key); }
  static std::string spell(const Value& value) { return std::string(value); }
};

template <>
struct FieldValue<Words> {
  static constexpr ValueType kType = ValueType::words;
  static Words read(const Settings& settings, std::string_view key) { return settings.words(key); }
  static std::string spell(const Words& value) { return join_tokens(value); }
};

template <class Value>
struct FieldValue<std::optional<Value>> : FieldValue<Value> {
  static std::string spell(const std::optional<Value>& value) {
    return value ? FieldValue<Value>::spell(*value) : "";
  }
};

template <class Options>
struct Field {
  // For an option that fills no member by itself, because its module combines it with others.
  Field(OptionSpec declared) : option(std::move(declared)) {}
  // Lets also_as, refusing and one_of amend a field.
  explicit operator OptionSpec&() { return option; }

  OptionSpec option;
  // Null for such an option. It needs the option to have a value.
  std::function<void(const Settings&, Options&)> read;
};

// `key` and `help` are literals. The range matters for numbers only.
template <class Options, class Value>
Field<Options> field(std::string_view key, Value Options::* member, Range range,
                     std::string_view help) {
  using Codec = FieldValue<Value>;
  Field<Options> made(OptionSpec{.name = key,
                                 .type = Codec::kType,
                                 .fallback = Codec::spell(Options().*member),
                                 .help = help,
                                 .range = range});
  if constexpr (requires { Codec::kChoices; }) made.option.choices = Codec::kChoices;
  made.read = [=](const Settings& settings, Options& options) {
    options.*member = Codec::read(settings, key);
  };
  return made;
}

template <class Options, class Value>
Field<Options> field(std::string_view key, Value Options::* member, std::string_view help) {
  return field(key, member, Range{}, help);
}

// All options of one struct, in the order of the help.
template <class Options>
class Fields {
 public:
  Fields(std::initializer_list<Field<Options>> fields) : fields_(fields) {}

  [[nodiscard]] std::vector<OptionSpec> options() const {
    std::vector<OptionSpec> rows;
    rows.reserve(fields_.size());
    for (const Field<Options>& each : fields_) rows.push_back(each.option);
    return rows;
  }

  // A member whose option has no value stays as it is in `options`.
  [[nodiscard]] Options read(const Settings& settings, Options options = {}) const {
    for (const Field<Options>& each : fields_) {
      if (each.read && settings.has(each.option.name)) each.read(settings, options);
    }
    return options;
  }

  [[nodiscard]] auto begin() const { return fields_.begin(); }
  [[nodiscard]] auto end() const { return fields_.end(); }

 private:
  std::vector<Field<Options>> fields_;
};

}  // namespace onmt
