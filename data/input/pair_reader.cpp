#include "data/input/pair_reader.h"

namespace onmt {

bool PairReader::next(TextPair& pair) {
  while (const std::optional<Record> record = read()) {
    ++totals_.pairs;
    totals_.stripped_tags += record->stripped_tags;
    pair = {.line = record->pair.line,
            .source = tidy_text(record->pair.source, tidied_.source),
            .target = tidy_text(record->pair.target, tidied_.target),
            .alignment = record->pair.alignment};
    if (record->is_verbatim) pair = record->pair;
    std::string_view reason = record->drop_reason;
    if (reason.empty() && (pair.source.empty() || pair.target.empty())) reason = kEmptySide;
    if (reason.empty() && record->was_repaired && on_invalid_ == OnInvalid::skip) {
      reason = kInvalidText;
    }
    if (reason.empty()) {
      totals_.repaired += record->was_repaired ? 1 : 0;
      return true;
    }
    if (reason == kEmptySide && !totals_.first_empty) {
      totals_.first_empty = {.line = pair.line,
                             .side = pair.source.empty() ? Side::source : Side::target};
    }
    ++totals_.dropped[std::string(reason)];
  }
  return false;
}

}  // namespace onmt
