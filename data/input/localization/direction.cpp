#include "data/input/localization/direction.h"

#include "data/input/languages.h"

namespace onmt {
namespace {

// How many of the two languages agree, or -1 if one contradicts. A regional variant agrees.
int agreement(const BothSides<std::string>& stated, const BothSides<std::string>& wanted) {
  int count = 0;
  for (const Side side : kSides) {
    if (stated[side].empty() || wanted[side].empty()) continue;
    // gettext writes a script or a style after an at sign.
    if (match_language(wanted[side], stated[side].substr(0, stated[side].find('@'))) ==
        LanguageMatch::none)
      return -1;
    ++count;
  }
  return count;
}

}  // namespace

Direction direction_of(const BothSides<std::string>& stated, const BothSides<std::string>& wanted) {
  const int forward = agreement(stated, wanted);
  const int backward = agreement({stated.target, stated.source}, wanted);
  if (backward > 0 && backward > forward) return Direction::reversed;
  return forward >= 0 ? Direction::as_written : Direction::foreign;
}

}  // namespace onmt
