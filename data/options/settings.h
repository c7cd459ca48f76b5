#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/options/values.h"

// Holds the checked values of options, each with where it came from.

namespace onmt {

// Where a value came from, weakest first. `layout` is one of Eole's defaults, which apply to a
// recipe in Eole's nested layout. `manifest` is an option that onmt-preprocess stored with shards.
enum class Origin : std::uint8_t { fallback, preset, layout, manifest, recipe, flag };

// Values by option name. Each module reads them once into its own struct, and the rest of the
// program sees only that. It is a plain value; threads may share one that nobody changes.
class Settings {
 public:
  // Checks and keeps the words, unless a stronger origin has set the option. Throws UsageError,
  // starting with `place`, if the option does not accept them.
  void set(const OptionSpec& option, Words words, Origin origin, std::string_view place);
  void erase(std::string_view name) { values_.erase(std::string(name)); }
  void set_fallbacks(std::span<const OptionSpec> options);

  [[nodiscard]] bool has(std::string_view name) const { return values_.contains(name); }
  // Whether the user has set it, and not a default or a preset.
  [[nodiscard]] bool is_given(std::string_view name) const;

  // These need the option to have a value of that type.
  [[nodiscard]] const Words& words(std::string_view name) const;
  [[nodiscard]] const std::string& text(std::string_view name) const { return words(name).at(0); }
  [[nodiscard]] bool boolean(std::string_view name) const;
  [[nodiscard]] std::int64_t integer(std::string_view name) const;
  // For an integer that is not negative.
  [[nodiscard]] std::size_t count(std::string_view name) const {
    return static_cast<std::size_t>(integer(name));
  }
  [[nodiscard]] double real(std::string_view name) const;
  [[nodiscard]] std::vector<double> numbers(std::string_view name) const;
  [[nodiscard]] Origin origin(std::string_view name) const {
    return values_.at(std::string(name)).origin;
  }

  // The default of the option that the value was set for; empty if it has none.
  [[nodiscard]] const std::string& fallback(std::string_view name) const {
    return values_.at(std::string(name)).fallback;
  }

  [[nodiscard]] std::string text_or(std::string_view name, std::string_view otherwise) const {
    return has(name) ? text(name) : std::string(otherwise);
  }
  [[nodiscard]] std::size_t count_or(std::string_view name, std::size_t otherwise) const {
    return has(name) ? count(name) : otherwise;
  }
  [[nodiscard]] double real_or(std::string_view name, double otherwise) const {
    return has(name) ? real(name) : otherwise;
  }
  [[nodiscard]] Words words_or_none(std::string_view name) const {
    return has(name) ? words(name) : Words();
  }

  [[nodiscard]] std::map<std::string, Words> all() const;

  // A copy in which the values of `own`, such as a corpus's, replace these.
  [[nodiscard]] Settings overridden_by(const Settings& own) const;

 private:
  struct Value {
    Words words;
    Origin origin;
    std::string fallback;
  };

  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace onmt
