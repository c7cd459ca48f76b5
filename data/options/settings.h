#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/options/values.h"

namespace onmt {

// Where a value came from, weakest first. `layout` is a default of Eole's, in a recipe of its kind.
enum class Origin : std::uint8_t { fallback, preset, layout, manifest, recipe, flag };

// Checked values by option name. Only onmt/recipe reads them; the rest of the program gets structs.
class Settings {
 public:
  // Checks and keeps the words, unless a stronger origin has set the option.
  void set(const OptionSpec& option, Words words, Origin origin, std::string_view place);
  void erase(std::string_view name) { values_.erase(std::string(name)); }
  void set_fallbacks(std::span<const OptionSpec> options);

  [[nodiscard]] bool has(std::string_view name) const { return values_.contains(name); }
  // Set by the user, not by a default or preset.
  [[nodiscard]] bool is_given(std::string_view name) const;

  // These need the option to have a value of that type.
  [[nodiscard]] const Words& words(std::string_view name) const;
  [[nodiscard]] const std::string& text(std::string_view name) const { return words(name).at(0); }
  [[nodiscard]] bool boolean(std::string_view name) const;
  [[nodiscard]] std::int64_t integer(std::string_view name) const;
  [[nodiscard]] std::size_t count(std::string_view name) const;  // An integer that is not negative.
  [[nodiscard]] double real(std::string_view name) const;
  [[nodiscard]] std::vector<double> numbers(std::string_view name) const;
  [[nodiscard]] Origin origin(std::string_view name) const {
    return values_.at(std::string(name)).origin;
  }

  [[nodiscard]] std::string text_or(std::string_view name, std::string_view otherwise) const;
  [[nodiscard]] std::size_t count_or(std::string_view name, std::size_t otherwise) const;

  [[nodiscard]] double real_or(std::string_view name, double otherwise) const;
  [[nodiscard]] Words words_or_none(std::string_view name) const;

  [[nodiscard]] std::map<std::string, Words> all() const;

  // With a corpus's own values in place of these.
  [[nodiscard]] Settings overridden_by(const Settings& own) const;

 private:
  struct Value {
    Words words;
    Origin origin;
  };

  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace onmt
