#include "onmt/inference/jobs/job_input.h"

#include <algorithm>

#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/wmt_markup.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

// Lines are sorted by length within a window, which bounds memory. The first is short, so that
// output starts at once.
constexpr std::size_t kFirstWindowLines = 8;
constexpr std::size_t kWindowLines = 4096;

File open_input(const TranslateOptions& options) {
  return options.source ? File::open(*options.source) : File::standard_input();
}

// `part` says which text it is, should the file be a WMT test set.
LineReader open_text(File file, const TextFormat& format, WmtPart part, bool logs = true) {
  LineReader reader(std::move(file), format);
  if (unwrap_if_wmt(reader, part, format.on_invalid) && logs)
    log::info("{} is read as {}", reader.name(), kWmtFinding);
  reader.skip_long_lines();
  return reader;
}

// A decompressor touches no more of its window than the text is long, and text seldom packs to less
// than this share of its size.
std::uint64_t used_window(std::uint64_t window, std::uint64_t packed_bytes) {
  return packed_bytes == 0 ? window : std::min(window, 64 * packed_bytes);
}

// Reads on until that many lines are read, or the file ends. Returns how many are read then.
std::uint64_t skip_to(LineReader& reader, std::uint64_t lines) {
  for (std::string_view line; reader.lines_read() < lines && reader.next_unchecked(line);) {
  }
  return reader.lines_read();
}

std::uint64_t lines_before(std::uint64_t part, std::uint64_t parts, std::uint64_t lines) {
  return (lines / parts * part) + (lines % parts * part / parts);
}

}  // namespace

std::uint64_t unpacking_bytes_of_files(const TranslateOptions& options) {
  std::uint64_t bytes = 0;
  for (const std::optional<Path>& path : {options.source, options.targets}) {
    if (!path || is_read_once(*path)) continue;
    bytes += used_window(LineReader(File::open(*path), options.source_format).window_bytes(),
                         File::open(*path).size());
  }
  return bytes;
}

JobInput::JobInput(const TranslateOptions& options, const SearchOptions& search, std::uint64_t done)
    : JobInput(options, search, done, open_input(options),
               options.targets ? std::optional(File::open(*options.targets)) : std::nullopt) {}

JobInput::JobInput(const TranslateOptions& options, const SearchOptions& search, std::uint64_t done,
                   File source, std::optional<File> targets)
    : search_(&search),
      packed_bytes_(source.size() == 0 || (targets && targets->size() == 0)
                        ? 0
                        : source.size() + (targets ? targets->size() : 0)),
      source_(open_text(std::move(source), options.source_format, WmtPart::source)),
      skips_invalid_(options.source_format.on_invalid == OnInvalid::skip),
      keeps_spaces_(options.segments.has_value()) {
  if (const auto [index, count] = options.part; count > 1) {
    LineReader whole =
        open_text(open_input(options), options.source_format, WmtPart::source, /*logs=*/false);
    const std::uint64_t lines = skip_to(whole, UINT64_MAX);
    first_line_ = lines_before(index - 1, count, lines);
    last_line_ = lines_before(index, count, lines);
    log::info("Part {} of {} has {} lines, after the first {}", index, count,
              last_line_ - first_line_, first_line_);
  }
  skip_to(source_, first_line_);
  if (targets) {
    targets_ = open_text(std::move(*targets), options.source_format, WmtPart::reference);
    skip_to(*targets_, first_line_);
  }
  for (Request line; mark_.lines < done;) {
    if (read_line(line)) continue;
    throw UsageError(fmt::format(
        "resume: the output has results for {} lines, which is more than the input has", done));
  }
  source_repairs_ = target_repairs_ = {};
  first_line_ += done;
  first_share_ = source_.share_read();
}

std::uint64_t JobInput::unpacking_bytes() const {
  return used_window(source_.window_bytes() + (targets_ ? targets_->window_bytes() : 0),
                     packed_bytes_);
}

bool JobInput::read_text(LineReader& reader, Repairs& repairs, std::string& text) const {
  std::string_view line;
  if (!(keeps_spaces_ ? reader.next_valid(line) : reader.next(line))) return false;
  if (reader.was_repaired() && repairs.lines++ == 0) repairs.first = reader.lines_read();
  text = reader.was_repaired() && skips_invalid_ ? "" : line;
  return true;
}

bool JobInput::read_line(Request& line) {
  if (source_.lines_read() == last_line_ || !read_text(source_, source_repairs_, line.text))
    return false;
  line.search = search_;
  line.target.clear();
  line.number = source_.lines_read();
  line.was_too_long = source_.was_too_long();
  line.target_was_too_long =
      targets_ && read_text(*targets_, target_repairs_, line.target) && targets_->was_too_long();
  ++mark_.lines;
  for (const std::string* text : {&line.text, &line.target})
    mark_.digest = wide_checksum(*text, mark_.digest)[0];
  return true;
}

std::vector<Request> JobInput::read_window(std::size_t room) {
  if (failure_) std::rethrow_exception(failure_);
  const std::size_t most = source_.lines_read() == first_line_ ? kFirstWindowLines : kWindowLines;
  std::vector<Request> lines;
  const auto is_ready = [&] {
    return lines.empty() || (source_.is_ready() && (!targets_ || targets_->is_ready()));
  };
  std::uint64_t bytes = 0;
  try {
    for (Request line; lines.size() < most && bytes <= room && is_ready() && read_line(line);) {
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

void JobInput::warn_of_repairs(const LineReader& reader, const Repairs& repairs) const {
  if (reader.inner_returns() > 0 && !keeps_spaces_)
    log::warning("{}: {}", reader.name(), describe_inner_returns(reader.inner_returns()));
  if (repairs.lines == 0) return;
  log::warning(
      "{} lines were not valid UTF-8, first {}:{}; {}. If the text is in another "
      "encoding, name that with -encoding",
      repairs.lines, reader.name(), repairs.first,
      skips_invalid_ ? "they were read as blank" : "their bad bytes were read as U+FFFD");
}

void JobInput::warn_of_repairs() const {
  warn_of_repairs(source_, source_repairs_);
  if (targets_) warn_of_repairs(*targets_, target_repairs_);
}

void JobInput::require_equal_lengths() {
  if (!targets_ || skip_to(*targets_, UINT64_MAX) == skip_to(source_, UINT64_MAX)) return;
  throw RunError(
      fmt::format("tgt: {} has {} lines and the input has {}, so they may not belong together; the "
                  "output has a result for each input line",
                  targets_->name(), targets_->lines_read(), source_.lines_read()));
}

}  // namespace onmt
