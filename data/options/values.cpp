#include "data/options/values.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/base/errors.h"
#include "data/base/text.h"

namespace onmt {
namespace {

bool is_in_range(const Range& range, double value) {
  return (range.includes_min ? value >= range.min : value > range.min) &&
         (range.includes_max ? value <= range.max : value < range.max);
}

std::string describe_range(const Range& range) {
  std::string text = fmt::format("{} {}", range.includes_min ? "at least" : "above", range.min);
  if (range.max == Range{}.max) return text;
  return fmt::format("{} and {} {}", text, range.includes_max ? "at most" : "below", range.max);
}

bool accepts(const OptionSpec& option, const std::string& word) {
  switch (option.type) {
    case ValueType::boolean:
      return parse_boolean(word).has_value();
    case ValueType::integer:
    case ValueType::integers: {
      const auto value = parse_integer(word);
      return value && is_in_range(option.range, static_cast<double>(*value));
    }
    case ValueType::real:
    case ValueType::reals: {
      if (!word.empty() && word == option.choices) return true;
      const auto value = parse_real(word);
      return value && is_in_range(option.range, *value);
    }
    case ValueType::duration:
      return parse_seconds(word).has_value();
    case ValueType::size:
      return parse_bytes(word).has_value();
    case ValueType::choice:
    case ValueType::choices:
      return std::ranges::count(split_tokens(option.choices), word) > 0;
    case ValueType::path:
      return !word.empty() && word.find('\0') == std::string::npos;
    case ValueType::mapping:
      return true;  // The module that reads the mapping checks its keys.
    case ValueType::words:
    case ValueType::text:
      return std::ranges::none_of(word, [](unsigned char byte) { return byte < ' '; });
  }
  return false;
}

// Levenshtein's distance, in bytes.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::optional<bool> parse_boolean(std::string_view word) {
  const std::string lower = ascii_lower_case(word);
  if (lower == "true" || lower == "yes" || lower == "on" || lower == "1") return true;
  if (lower == "false" || lower == "no" || lower == "off" || lower == "0") return false;
  return std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view word) {
  return parse_number<std::int64_t>(word);
}

std::optional<double> parse_real(std::string_view word) {
  const auto value = parse_number<double>(word);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<double> parse_seconds(std::string_view word) {
  double seconds = 0;
  for (const auto& [unit, length] : {std::pair{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}}) {
    const std::size_t end = word.find(unit);
    if (end == std::string_view::npos) continue;
    const auto count = parse_real(word.substr(0, end));
    if (!count || *count < 0) return std::nullopt;
    seconds += *count * length;
    word.remove_prefix(end + 1);
  }
  return word.empty() && seconds > 0 ? std::optional(seconds) : std::nullopt;
}

std::optional<std::uint64_t> parse_bytes(std::string_view word) {
  const std::string lower = ascii_lower_case(word);
  const std::size_t unit = lower.find_first_of("kmgt");
  if (unit == std::string::npos) return std::nullopt;
  const std::string ending = lower.substr(unit + 1);
  const auto count = parse_real(trim_spaces(word.substr(0, unit)));
  if (!count || (!ending.empty() && ending != "b" && ending != "ib")) return std::nullopt;
  const double bytes =
      *count * std::pow(ending == "b" ? 1000 : 1024, std::string_view(" kmgt").find(lower[unit]));
  if (bytes < 1 || bytes > 0x1p60) return std::nullopt;
  return static_cast<std::uint64_t>(bytes);
}

std::string spell_real(double value) {
  return replace_all(fmt::to_string(value), "e-0", "e-");
}

bool mean_the_same(const Words& one, const Words& other) {
  return std::ranges::equal(one, other, [](const std::string& left, const std::string& right) {
    return left == right || (parse_real(left) && parse_real(left) == parse_real(right)) ||
           (parse_boolean(left) && parse_boolean(left) == parse_boolean(right));
  });
}

std::string describe_values(const OptionSpec& option) {
  switch (option.type) {
    case ValueType::boolean:
      return "true or false";
    case ValueType::integer:
      return "a whole number, " + describe_range(option.range);
    case ValueType::integers:
      return "a list of whole numbers, each " + describe_range(option.range);
    case ValueType::real:
      return fmt::format("a number, {}{}{}", describe_range(option.range),
                         option.choices.empty() ? "" : ", or ", option.choices);
    case ValueType::reals:
      return "a list of numbers, each " + describe_range(option.range);
    case ValueType::duration:
      return "a time such as 90s, 20m or 1h30m";
    case ValueType::size:
      return "a size such as 800MiB, 2GiB or 16GB";
    case ValueType::choice:
      return "one of " + replace_all(option.choices, " ", ", ");
    case ValueType::choices:
      return "a list out of " + replace_all(option.choices, " ", ", ");
    case ValueType::path:
      return "a path";
    case ValueType::text:
      return "one line of text";
    case ValueType::words:
      return "a list";
    case ValueType::mapping:
      return "a mapping, in YAML or as a Python literal";
  }
  return {};
}

void check_value(const OptionSpec& option, const Words& words, std::string_view place) {
  if (!option.is_list() && words.size() != 1) {
    throw UsageError(fmt::format("{}: {} takes one value, and has {}: [{:.80}]", place, option.name,
                                 words.size(), fmt::to_string(fmt::join(words, ", "))));
  }
  for (const std::string& word : words) {
    // Values are stored in JSON, which holds only UTF-8.
    if (!is_valid_utf8(word)) {
      throw UsageError(fmt::format("{}: {} is not valid UTF-8", place, option.name));
    }
    if (accepts(option, word)) continue;
    if (std::ranges::count(split_tokens(option.unimplemented), word) > 0) {
      throw UsageError(
          fmt::format("{}: {} is {}, which this release does not implement; it takes {}", place,
                      option.name, word, describe_values(option)));
    }
    const bool is_too_large = option.range.max == Range{}.max && parse_real(word) > Range{}.max;
    throw UsageError(fmt::format("{}: {} is '{:.80}', but must be {}{}", place, option.name, word,
                                 describe_values(option),
                                 is_too_large ? fmt::format(" and at most {}", Range{}.max) : ""));
  }
}

std::string suggestion(std::string_view word, std::span<const std::string_view> names) {
  const std::string lower = ascii_lower_case(word.substr(0, 100));
  const auto distance = [&](std::string_view name) { return edit_distance(lower, name); };
  // Of equally near names, this takes the one that shares the longest prefix with the word.
  auto nearest = std::ranges::min_element(names, {}, [&](std::string_view name) {
    return std::pair(distance(name), lower.begin() - std::ranges::mismatch(lower, name).in1);
  });
  if (nearest != names.end() && distance(*nearest) > std::max<std::size_t>(2, lower.size() / 3)) {
    nearest = std::ranges::find_if(names, [&](std::string_view name) {
      return lower.size() > 2 && name.find(lower) != std::string_view::npos;
    });
  }
  return nearest == names.end() ? "" : fmt::format("; did you mean '{}'?", *nearest);
}

}  // namespace onmt
