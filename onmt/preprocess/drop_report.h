#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace onmt {

// The reason for a pair that flag-style preprocessing does not store.
inline constexpr std::string_view kTooManyWords = "too_many_words";

using DropCounts = std::map<std::string, std::uint64_t>;  // Pairs by reason.

// "; dropped 3 with an empty side, 2 by filtertoolong (...)", or "" if nothing was dropped.
std::string describe_drops(const DropCounts& dropped);

// Logs "<subject>: kept N of M pairs; dropped ...", as a warning if the loss is heavy.
void report_kept(std::string_view subject, std::uint64_t kept, const DropCounts& dropped);

}  // namespace onmt
