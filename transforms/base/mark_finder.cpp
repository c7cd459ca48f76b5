#include "transforms/base/mark_finder.h"

#include <utility>

namespace onmt {

MarkFinder::MarkFinder(const Tokens& marks) {
  for (const std::string& mark : marks) {
    if (mark.empty()) continue;
    marks_.insert(mark);
    lengths_.insert(mark.size());
    if (first_bytes_.find(mark[0]) == std::string::npos) first_bytes_ += mark[0];
  }
}

std::string_view MarkFinder::find(std::string_view text) const {
  for (std::size_t at = 0; (at = text.find_first_of(first_bytes_, at)) != std::string::npos; ++at) {
    for (const std::size_t length : lengths_) {
      if (is_mark(text.substr(at, length))) return text.substr(at, length);
    }
  }
  return text.substr(text.size());
}

void MarkFinder::set_apart(Tokens& tokens) const {
  if (marks_.empty()) return;
  for (const std::string& token : std::exchange(tokens, {})) {
    for_each(token, [&](std::string_view before, std::string_view mark) {
      if (!trim_spaces(before).empty()) tokens.emplace_back(trim_spaces(before));
      if (!mark.empty()) tokens.emplace_back(mark);
    });
  }
}

}  // namespace onmt
