#include "onmt/preprocess/drop_report.h"

#include "data/input/corpus_format.h"
#include "onmt/log/log.h"
#include "transforms/pipeline_settings.h"

namespace onmt {
namespace {

std::string describe_reason(const std::string& reason) {
  if (reason == kEmptySide) return "with an empty side";
  if (reason == kInvalidText) return "with invalid bytes (see encoding)";
  if (reason == kMalformedRow) return "in malformed rows";
  if (reason == kOverlongLine) return "with a line of over 1 MiB";
  if (reason == kTableHeader) return "that stand above the header or repeat it";
  if (reason == kMissingLanguage) return "without src_lang or tgt_lang";
  if (reason == kAnswerCutOff) return "whose answer src_seq_length_trunc cuts off wholly";
  if (reason == kUntranslated) return "that are not translated";
  if (reason == kUnreviewed) return "that are fuzzy or wait for review";
  if (reason == kCatalogHeader) return "that are a catalogue's header";
  if (reason == kOtherPluralForm) return "as further plural forms";
  if (reason == kSystemDependent) return "with macros such as PRIu64 (msgunfmt gives them)";
  if (reason == kDuplicate) return "as duplicates";
  if (reason == kHeldOut) return "for validation";
  if (reason == kTooManyWords) return "with more words than src_seq_length or tgt_seq_length";
  if (reason == kFilterTooLong) return "by filtertoolong (see src_seq_length and tgt_seq_length)";
  return "by " + reason;
}

}  // namespace

std::uint64_t total_of(const DropCounts& dropped) {
  std::uint64_t total = 0;
  for (const auto& [reason, pairs] : dropped) total += pairs;
  return total;
}

void add_to(DropCounts& total, const DropCounts& more) {
  for (const auto& [reason, pairs] : more) total[reason] += pairs;
}

std::string describe_drops(const DropCounts& dropped) {
  std::string text;
  for (const auto& [reason, pairs] : dropped) {
    text +=
        fmt::format("{} {} {}", text.empty() ? "; dropped" : ",", pairs, describe_reason(reason));
  }
  return text;
}

void report_kept(std::string_view subject, std::uint64_t kept, const DropCounts& dropped) {
  const std::uint64_t total = kept + total_of(dropped);
  DropCounts lost = dropped;
  lost.erase(std::string(kHeldOut));
  const bool is_heavy = total_of(lost) * 10 > total;
  log::write(is_heavy ? "WARNING" : "INFO", fmt::format("{}: kept {} of {} pairs{}", subject, kept,
                                                        total, describe_drops(dropped)));
}

}  // namespace onmt
