#include "onmt/inference/jobs/segment_report.h"

#include <fmt/ranges.h>

#include <filesystem>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

// These keep the list under 4 MiB, however long the input is.
constexpr std::size_t kMostListed = 10000;
constexpr std::size_t kMostQuotedBytes = 160;

std::string start_of(const Inlines& inlines) {
  std::string text;
  for (const Inline& piece : inlines) {
    if (text.size() < kMostQuotedBytes)
      text += piece.text.substr(0, kMostQuotedBytes - text.size());
  }
  return repair_utf8(text, "");
}

}  // namespace

void SegmentReport::add(const Segment& segment, SegmentOutcome outcome) {
  if (segment.is_target_rejected) outcome.flags.insert(Flag::invalid_output);
  ++segments_;
  remembered_ += outcome.remembered;
  terms_ += outcome.terms;
  if (outcome.flags.empty()) return;
  ++flagged_;
  Tokens names;
  for (const Flag flag : outcome.flags) {
    if (reasons_[flag].count++ == 0) reasons_[flag].first_place = segment.place;
    names.emplace_back(name_of(flag));
  }
  if (!file_ || listed_.size() == kMostListed) return;
  const Json entry{{"place", repair_utf8(segment.place)},
                   {"reasons", names},
                   {"source", start_of(segment.source)}};
  listed_.push_back(entry.dump());
}

void SegmentReport::finish(double seconds) const {
  std::string summary = fmt::format("Translated {} segments in {:.1f} s", segments_, seconds);
  if (kept_ > 0) summary += fmt::format("; kept {} translations", kept_);
  if (remembered_ > 0) summary += fmt::format("; {} matches in the memory", remembered_);
  if (terms_ > 0) summary += fmt::format("; {} terms", terms_);
  log::info("{}; {} flagged", summary, flagged_);
  Json counts = Json::object();
  for (const std::string& name : split_tokens(kNames<Flag>)) counts[name] = 0;
  for (const auto& [flag, reason] : reasons_) {
    log::warning("{} flagged {}, the first at {}", reason.count, name_of(flag), reason.first_place);
    counts[std::string(name_of(flag))] = reason.count;
  }
  if (!file_) return;
  write_result(file_,
               fmt::format(R"({{"segments":{},"kept_translations":{},"memory_matches":{},)"
                           R"("terms":{},"flagged":{},"reasons":{},"flagged_segments":[{}{}]}}{})",
                           segments_, kept_, remembered_, terms_, flagged_, counts.dump(),
                           listed_.empty() ? "" : "\n", fmt::join(listed_, ",\n"), '\n'));
}

void SegmentReport::require_complete(std::string_view budget) const {
  const auto found = reasons_.find(Flag::too_large);
  if (found == reasons_.end()) return;
  throw RunError(fmt::format(
      "{} segments are over {} KiB or did not fit in {}, first {} of {}; break them up, lower "
      "max_input_length or beam_size, or give it more memory. The others are done",
      found->second.count, kMostSegmentBytes >> 10, budget, found->second.first_place, input_));
}

void write_result(const std::optional<Path>& path, std::string_view bytes) {
  if (!path) {
    File::standard_output().write(bytes);
    return;
  }
  std::error_code missing;
  const auto kind = std::filesystem::symlink_status(*path, missing);
  if (!exists(kind) || is_regular_file(kind)) {
    write_atomically(*path, bytes);
  } else {
    File::create(*path).write(bytes);
  }
}

}  // namespace onmt
