#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "data/base/text_pair.h"

// Adds up dropped pairs, and describes them for the log.
namespace onmt {

std::uint64_t total_of(const DropCounts& dropped);
void add_to(DropCounts& total, const DropCounts& more);

// "; dropped 3 with an empty side, 2 by filtertoolong (...)", or "" if nothing was dropped.
std::string describe_drops(const DropCounts& dropped);

// Logs "<subject>: kept N of M pairs; dropped ...", as a warning if the loss is heavy.
void report_kept(std::string_view subject, std::uint64_t kept, const DropCounts& dropped);

}  // namespace onmt
