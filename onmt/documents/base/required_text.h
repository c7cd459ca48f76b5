#pragma once

#include <string>
#include <vector>

namespace onmt {

// Text that a translation must have.
struct RequiredText {
  std::vector<std::string> forms;  // Any one will do.
  bool is_unique = false;          // It may not come a second time.
  bool is_ordered = false;         // It must come after the ordered ones that are listed before it.

  auto operator<=>(const RequiredText&) const = default;
};

}  // namespace onmt
