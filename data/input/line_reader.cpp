#include "data/input/line_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/base/text.h"
#include "data/input/byte_source.h"
#include "data/options/fields.h"

namespace onmt {
namespace {

constexpr std::size_t kChunkBytes = 1 << 17;
constexpr std::size_t kNone = std::string_view::npos;

Fields<TextFormat> text_format_fields() {
  return {
      field("encoding", &TextFormat::encoding,
            "The encoding of files that are neither UTF-8 nor UTF-16, such as windows-1252 or "
            "Shift_JIS."),
      field("on_invalid", &TextFormat::on_invalid,
            "For a pair that is not valid text: stop, drop it, or read its bad bytes as U+FFFD. "
            "skip and replace also drop malformed rows, and lines of over 1 MiB.")};
}

}  // namespace

std::vector<OptionSpec> text_format_rows() {
  return text_format_fields().options();
}

TextFormat text_format(const Settings& settings) {
  TextFormat format = text_format_fields().read(settings);
  if (!format.encoding.empty() && !is_known_encoding(format.encoding)) {
    throw UsageError(
        fmt::format("encoding is '{:.80}', but must be a name such as windows-1252, ISO-8859-2, "
                    "GB18030 or Shift_JIS",
                    format.encoding));
  }
  return format;
}

std::string_view tidy_text(std::string_view text, std::string& storage) {
  if (may_need_flattening(text)) {
    storage = text;
    flatten_line(storage);
    text = storage;
  }
  text = trim_spaces(text);
  while (text.starts_with(kByteOrderMark)) text = trim_spaces(text.substr(kByteOrderMark.size()));
  return text;
}

LineReader::LineReader(NamedSource source, const TextFormat& format)
    : name_(source.name),
      source_(decode_text(open_unpacked(std::move(source)), format.encoding, name_)),
      on_invalid_(format.on_invalid),
      buffer_(2 * kChunkBytes) {
  choose_line_end();
}

void LineReader::read_more() {
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  buffer_.resize(std::max(buffer_.size(), end_ + kChunkBytes));
  const std::size_t count = source_.text->read_some(std::span(buffer_).subspan(end_, kChunkBytes));
  end_ += count;
  bytes_buffered_ += count;
  at_end_ = count == 0;
}

void LineReader::choose_line_end() {
  while (!at_end_ && end_ < kSampleBytes &&
         (unread().find_first_of("\r\n") == kNone || source_.text->is_ready())) {
    read_more();
  }
  // An editor may have added one LF to a file of CRs.
  const std::string_view sample = unread().substr(0, kSampleBytes);
  ends_at_cr_ = std::ranges::count(sample, '\r') > 16 * std::ranges::count(sample, '\n');
}

std::size_t LineReader::find_line_end() {
  if (follows_cr_ && begin_ < end_) {
    follows_cr_ = false;
    if (buffer_[begin_] == '\n') {
      ++begin_;
      // The sample ended between the two halves of the first CRLF.
      if (lines_read_ == 1) ends_at_cr_ = false;
    }
  }
  return ends_at_cr_ ? unread().find_first_of("\r\n") : unread().find('\n');
}

void LineReader::skip_rest_of_line() {
  std::size_t length = kNone;
  while (length == kNone && !at_end_) {
    read_more();
    length = find_line_end();
    follows_cr_ = length != kNone && buffer_[begin_ + length] == '\r';
    begin_ = length == kNone ? end_ : begin_ + length + 1;
  }
}

double LineReader::share_read() const {
  if (bytes_buffered_ == 0) return 0;
  return source_.text->share_read() * static_cast<double>(bytes_buffered_ - unread().size()) /
         static_cast<double>(bytes_buffered_);
}

bool LineReader::next_unchecked(std::string_view& line) {
  std::size_t length = find_line_end();
  // One more byte than the limit may be the CR of a CRLF.
  while (length == kNone && !at_end_ && end_ - begin_ <= max_line_bytes_ + 1) {
    read_more();
    length = find_line_end();
  }
  if (begin_ == end_) return false;
  line = unread().substr(0, length);
  was_too_long_ = line.size() > max_line_bytes_ + (line.ends_with('\r') ? 1 : 0);
  follows_cr_ = length != kNone && buffer_[begin_ + length] == '\r';
  begin_ += line.size() + (length == kNone ? 0 : 1);
  ++lines_read_;
  while (line.ends_with('\r')) line.remove_suffix(1);
  if (line.find('\r') != kNone)
    inner_returns_ += static_cast<std::uint64_t>(std::ranges::count(line, '\r'));
  if (was_too_long_ && skips_long_lines_) {
    if (length == kNone) skip_rest_of_line();
    line = {};
  } else if (was_too_long_) {
    throw DataError(fmt::format(
        "{}:{}: the line is longer than the limit of {} bytes; break it up, or in a corpus "
        "set on_invalid to skip",
        name_, lines_read_, max_line_bytes_));
  }
  return true;
}

bool LineReader::next_valid(std::string_view& line) {
  if (!next_unchecked(line)) return false;
  was_repaired_ = !is_valid_utf8(line);
  if (!was_repaired_) return true;
  if (on_invalid_ == OnInvalid::error) {
    throw DataError(fmt::format("{}:{}: the line is {}", name_, lines_read_,
                                explain_invalid_text(source_.encoding)));
  }
  line = repaired_ = repair_utf8(line);
  return true;
}

bool LineReader::next(std::string_view& line) {
  if (!next_valid(line)) return false;
  line = tidy_text(line, tidied_);
  return true;
}

bool LineReader::is_ready() {
  while (!at_end_ && find_line_end() == kNone && end_ - begin_ <= max_line_bytes_) {
    if (!source_.text->is_ready()) return false;
    read_more();
  }
  return true;
}

std::string describe_inner_returns(std::uint64_t returns) {
  return fmt::format(
      "{} carriage returns inside lines became spaces; if they should end lines, convert them with "
      "tr '\\r' '\\n'",
      returns);
}

std::string read_text_file(const Path& path, std::size_t max_bytes) {
  LineReader reader(File::open(path));
  reader.allow_lines_of(max_bytes);
  reader.skip_long_lines();
  std::string text;
  for (std::string_view line; reader.next_unchecked(line);) {
    text.append(line).push_back('\n');
    if (text.size() > max_bytes || reader.was_too_long()) refuse_large_file(path, max_bytes);
  }
  return text;
}

}  // namespace onmt
