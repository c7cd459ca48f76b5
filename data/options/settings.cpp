#include "data/options/settings.h"

#include <fmt/format.h>

#include <optional>
#include <stdexcept>
#include <utility>

namespace onmt {
namespace {

template <class Value>
Value checked(const std::optional<Value>& parsed, std::string_view name) {
  if (!parsed) throw std::logic_error(fmt::format("option {} is read as the wrong type", name));
  return *parsed;
}

}  // namespace

void Settings::set(const OptionSpec& option, Words words, Origin origin, std::string_view place) {
  const auto found = values_.find(option.name);
  if (found != values_.end() && found->second.origin > origin) return;
  check_value(option, words, place);
  values_[std::string(option.name)] = {
      .words = std::move(words), .origin = origin, .fallback = option.fallback};
}

void Settings::set_fallbacks(std::span<const OptionSpec> options) {
  for (const OptionSpec& option : options) {
    if (option.fallback.empty()) continue;
    set(option, {option.fallback}, Origin::fallback, "default");
  }
}

bool Settings::is_given(std::string_view name) const {
  const auto found = values_.find(name);
  return found != values_.end() && found->second.origin > Origin::preset;
}

const Words& Settings::words(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) throw std::logic_error(fmt::format("option {} is unset", name));
  return found->second.words;
}

bool Settings::boolean(std::string_view name) const {
  return checked(parse_boolean(text(name)), name);
}

std::int64_t Settings::integer(std::string_view name) const {
  return checked(parse_integer(text(name)), name);
}

double Settings::real(std::string_view name) const {
  return checked(parse_real(text(name)), name);
}

std::vector<double> Settings::numbers(std::string_view name) const {
  std::vector<double> all;
  for (const std::string& word : words(name)) all.push_back(checked(parse_real(word), name));
  return all;
}

Settings Settings::overridden_by(const Settings& own) const {
  Settings merged = own;
  merged.values_.insert(values_.begin(), values_.end());
  return merged;
}

std::map<std::string, Words> Settings::all() const {
  std::map<std::string, Words> all;
  for (const auto& [name, value] : values_) all[name] = value.words;
  return all;
}

}  // namespace onmt
