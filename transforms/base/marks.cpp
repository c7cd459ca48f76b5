#include "transforms/base/marks.h"

#include <fmt/format.h>

#include <set>

#include "data/base/errors.h"
#include "data/vocabulary.h"

namespace onmt {

Tokens Marks::all() const {
  Tokens both = terms;
  both.insert(both.end(), tags.begin(), tags.end());
  return both;
}

void Marks::complete_from(const Marks& other) {
  if (terms.empty()) terms = other.terms;
  if (tags.empty()) tags = other.tags;
  follows_opennmt_py |= other.follows_opennmt_py;
}

void Marks::check() const {
  std::set<std::string> seen;
  for (const std::string& mark : all()) {
    const bool is_token = split_tokens(mark) == Tokens{mark} && !may_need_flattening(mark);
    if (is_token && !is_special_token(mark) && seen.insert(mark).second) continue;
    throw UsageError(
        fmt::format("'{:.80}' cannot mark a term or a tag: each mark must be one word, and differ "
                    "from the other marks and from the special tokens",
                    mark));
  }
}

}  // namespace onmt
