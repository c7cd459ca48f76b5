#include "onmt/decode/job_input.h"

#include <algorithm>

#include "data/errors.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/drop_report.h"

namespace onmt {
namespace {

// Lines are sorted by length within a window, which bounds memory. The first is short, so that
// output starts at once.
constexpr std::size_t kFirstWindowLines = 8;
constexpr std::size_t kWindowLines = 4096;
constexpr std::size_t kWindowBytes = 1 << 20;
constexpr std::size_t kWindowTranslations = 16384;

LineReader open_text(const std::optional<Path>& path, const TextFormat& format) {
  LineReader reader(path ? File::open(*path) : File::standard_input(), format);
  reader.skip_long_lines();
  return reader;
}

// Returns how many lines it has read in all.
std::uint64_t skip_to(LineReader& reader, std::uint64_t lines) {
  for (std::string_view line; reader.lines_read() < lines && reader.next_unchecked(line);) {
  }
  return reader.lines_read();
}

std::uint64_t lines_before(std::uint64_t part, std::uint64_t parts, std::uint64_t lines) {
  return (lines / parts * part) + (lines % parts * part / parts);
}

}  // namespace

JobInput::JobInput(const TranslateOptions& options, std::uint64_t done)
    : source_(open_text(options.source, options.source_format)),
      skips_invalid_(options.source_format.on_invalid == OnInvalid::skip),
      most_lines_(std::min(kWindowLines, kWindowTranslations / options.search.n_best)) {
  if (const auto [index, count] = options.part; count > 1) {
    LineReader whole = open_text(options.source, options.source_format);
    const std::uint64_t lines = skip_to(whole, UINT64_MAX);
    first_line_ = lines_before(index - 1, count, lines);
    last_line_ = lines_before(index, count, lines);
    log::info("Part {} of {} has {} lines, after the first {}", index, count,
              last_line_ - first_line_, first_line_);
  }
  first_line_ += done;
  if (first_line_ > last_line_ || skip_to(source_, first_line_) < first_line_) {
    throw UsageError(fmt::format(
        "resume: the output has results for {} lines, which is more than the input has", done));
  }
  first_share_ = source_.share_read();
  if (!options.targets) return;
  targets_ = open_text(options.targets, options.source_format);
  skip_to(*targets_, first_line_);
}

bool JobInput::read_line(InputLine& line) {
  std::string_view text;
  if (source_.lines_read() == last_line_ || !source_.next(text)) return false;
  line = {.number = source_.lines_read(),
          .text = std::string(text),
          .was_too_long = source_.was_too_long()};
  bool is_invalid = source_.was_repaired();
  if (targets_ && targets_->next(text)) {
    line.target = text;
    line.was_too_long = line.was_too_long || targets_->was_too_long();
    is_invalid = is_invalid || targets_->was_repaired();
  }
  if (is_invalid && invalid_lines_++ == 0) first_invalid_ = line.number;
  if (is_invalid && skips_invalid_) line.text.clear();
  return true;
}

std::vector<InputLine> JobInput::read_window() {
  if (failure_) std::rethrow_exception(failure_);
  const std::size_t most = source_.lines_read() == first_line_ ? kFirstWindowLines : most_lines_;
  std::vector<InputLine> lines;
  const auto is_ready = [&] {
    return lines.empty() || (source_.is_ready() && (!targets_ || targets_->is_ready()));
  };
  std::size_t bytes = 0;
  try {
    for (InputLine line;
         lines.size() < most && bytes < kWindowBytes && is_ready() && read_line(line);) {
      bytes += line.text.size() + line.target.size();
      lines.push_back(std::exchange(line, {}));
    }
  } catch (const std::runtime_error&) {
    if (lines.empty()) throw;
    failure_ = std::current_exception();
  }
  return lines;
}

double JobInput::share_read() const {
  if (last_line_ == UINT64_MAX)
    return first_share_ < 1 ? (source_.share_read() - first_share_) / (1 - first_share_) : 0;
  return static_cast<double>(source_.lines_read() - first_line_) /
         static_cast<double>(std::max<std::uint64_t>(last_line_ - first_line_, 1));
}

void JobInput::warn_of_repairs() const {
  report_inner_returns(source_.name(), source_.inner_returns());
  if (invalid_lines_ == 0) return;
  log::warning(
      "{} lines were not valid UTF-8, first {}:{}; {}. If the text is in another "
      "encoding, name that with -encoding",
      invalid_lines_, source_.name(), first_invalid_,
      skips_invalid_ ? "their translations are blank" : "their bad bytes were read as U+FFFD");
}

void JobInput::require_equal_lengths() {
  if (!targets_ || skip_to(*targets_, UINT64_MAX) == skip_to(source_, UINT64_MAX)) return;
  throw RunError(
      fmt::format("tgt: {} has {} lines and the input has {}, so they may not belong together; the "
                  "output has a result for each input line",
                  targets_->name(), targets_->lines_read(), source_.lines_read()));
}

}  // namespace onmt
