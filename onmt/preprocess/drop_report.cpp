#include "onmt/preprocess/drop_report.h"

#include "onmt/log/log.h"
#include "transforms/pipeline.h"

namespace onmt {
namespace {

std::string describe_reason(const std::string& reason) {
  if (reason == kEmptySide) return "with an empty side";
  if (reason == kTooManyWords) return "with more words than src_seq_length or tgt_seq_length";
  if (reason == kFilterTooLong) return "by filtertoolong (see src_seq_length and tgt_seq_length)";
  return "by " + reason;
}

}  // namespace

std::string describe_drops(const DropCounts& dropped) {
  std::string text;
  for (const auto& [reason, pairs] : dropped) {
    text +=
        fmt::format("{} {} {}", text.empty() ? "; dropped" : ",", pairs, describe_reason(reason));
  }
  return text;
}

void report_kept(std::string_view subject, std::uint64_t kept, const DropCounts& dropped) {
  std::uint64_t total = kept;
  for (const auto& [reason, pairs] : dropped) total += pairs;
  const bool is_heavy = (total - kept) * 10 > total;
  log::write(is_heavy ? "WARNING" : "INFO", fmt::format("{}: kept {} of {} pairs{}", subject, kept,
                                                        total, describe_drops(dropped)));
}

}  // namespace onmt
