#pragma once

#include <fmt/format.h>

#include <new>
#include <string_view>

#include "data/base/errors.h"
#include "onmt/log/units.h"
#include "onmt/runtime/memory_budget.h"
#include "onmt/runtime/system_resources.h"

namespace onmt {

// Runs work that holds a whole file on the heap, where the operating system has to enforce the
// limit. Throws UsageError, naming the option and the file, if the budget has no room for it.
template <class Work>
auto within_budget(const MemoryBudget& budget, std::string_view key, std::string_view file,
                   const Work& work) {
  if (!budget.is_for_host()) return work();
  try {
    const GrowthLimit limit(budget.left_beside(resident_bytes() + (4 * kMebibyte)));
    return work();
  } catch (const std::bad_alloc&) {
    throw UsageError(
        fmt::format("{}: {} does not fit in {}; give it more memory, or shorten the {}", key, file,
                    budget.describe(), key == "phrase_table" ? "table" : "file"));
  }
}

}  // namespace onmt
