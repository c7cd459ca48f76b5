#pragma once

#include <absl/container/flat_hash_set.h>

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "data/base/text.h"

namespace onmt {

// Finds marks wherever they stand, also within a word.
class MarkFinder {
 public:
  explicit MarkFinder(const Tokens& marks = {});

  [[nodiscard]] bool is_mark(std::string_view token) const { return marks_.contains(token); }
  // The first mark, as a view of the text. If there is none, the empty view at the text's end.
  [[nodiscard]] std::string_view find(std::string_view text) const;
  // Cuts the tokens so that each mark is a token by itself.
  void set_apart(Tokens& tokens) const;

  // Calls visit(text before a mark, that mark) for each, and lastly visit(the rest, "").
  template <class Visit>
  void for_each(std::string_view text, const Visit& visit) const {
    for (bool has_more = true; has_more;) {
      const std::string_view mark = find(text);
      const auto before = static_cast<std::size_t>(mark.data() - text.data());
      visit(text.substr(0, before), mark);
      text.remove_prefix(before + mark.size());
      has_more = !mark.empty();
    }
  }

 private:
  absl::flat_hash_set<std::string> marks_;
  std::string first_bytes_;
  std::set<std::size_t, std::greater<>> lengths_;
};

}  // namespace onmt
