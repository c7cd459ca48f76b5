#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/options/option.h"

// Option values are kept as the words that the user wrote, in YAML or as flags.
namespace onmt {

using Words = std::vector<std::string>;

std::optional<bool> parse_boolean(std::string_view word);
std::optional<std::int64_t> parse_integer(std::string_view word);
std::optional<double> parse_real(std::string_view word);
// "90s", "20m", "1h30m", "2d". A bare number is refused, since tools disagree on its unit.
std::optional<double> parse_seconds(std::string_view word);

// "2GiB", "1.5G", "800 MB". K, M, G and T alone count in 1024s, as in Slurm and Docker.
std::optional<std::uint64_t> parse_bytes(std::string_view word);

// What the option accepts, as in "a whole number, at least 1".
std::string describe_values(const OptionSpec& option);

// Throws UsageError, starting with `place`, unless the option accepts the words.
void check_value(const OptionSpec& option, const Words& words, std::string_view place);

// "; did you mean 'x'?" for the nearest name, or "" if none is near.
std::string suggestion(std::string_view word, std::span<const std::string_view> names);

}  // namespace onmt
