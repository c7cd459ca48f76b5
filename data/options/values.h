#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/options/option.h"

// Parses and checks the words of an option's value. A parse function returns nothing for a word
// that is not of its type.

namespace onmt {

std::optional<bool> parse_boolean(std::string_view word);
std::optional<std::int64_t> parse_integer(std::string_view word);
std::optional<double> parse_real(std::string_view word);
// "90s", "20m", "1h30m", "2d". A bare number is refused, since tools disagree on its unit.
std::optional<double> parse_seconds(std::string_view word);

// "2GiB", "1.5G", "800 MB". K, M, G and T alone count in 1024s, as in Slurm and Docker.
std::optional<std::uint64_t> parse_bytes(std::string_view word);

// The entries of a mapping in YAML's flow style, which a Python literal of this kind is too. Throws
// UsageError, naming the option `key`.
std::vector<std::pair<std::string, Words>> parse_mapping(const std::string& text,
                                                         std::string_view key);

// The shortest word that parse_real reads as the value: "0.1", "1", "1e-6".
std::string spell_real(double value);

// Whether the words are equal, or spell the same numbers or truth values.
bool mean_the_same(const Words& one, const Words& other);

// What the option accepts, as in "a whole number, at least 1".
std::string describe_values(const OptionSpec& option);

// Throws UsageError, starting with `place`, unless the option accepts the words.
void check_value(const OptionSpec& option, const Words& words, std::string_view place);

// "; did you mean 'x'?" for the nearest name, or "" if none is near.
std::string suggestion(std::string_view word, std::span<const std::string_view> names);

}  // namespace onmt
