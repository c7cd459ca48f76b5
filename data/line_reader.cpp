#include "data/line_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/errors.h"
#include "data/text.h"

namespace onmt {
namespace {

constexpr std::size_t kChunkBytes = 1 << 16;

}  // namespace

LineReader::LineReader(File file, OnInvalidUtf8 on_invalid)
    : name_(file.name()), source_(open_byte_source(std::move(file))), on_invalid_(on_invalid) {
  choose_line_end();
  if (buffer_.starts_with(kByteOrderMark)) begin_ = kByteOrderMark.size();
}

void LineReader::read_more() {
  buffer_.erase(0, std::exchange(begin_, 0));
  const std::size_t kept = buffer_.size();
  buffer_.resize(kept + kChunkBytes);
  const std::size_t count = source_->read_some(std::span(buffer_).subspan(kept));
  buffer_.resize(kept + count);
  at_end_ = count == 0;
}

void LineReader::choose_line_end() {
  const auto holds = [&](char byte) { return buffer_.find(byte) != std::string::npos; };
  while (!holds('\n') && buffer_.size() < kChunkBytes && !at_end_) read_more();
  // A CR at the very end of the buffer may be the first half of a CRLF.
  if (!holds('\n') && holds('\r') && buffer_.find('\r') + 1 < buffer_.size()) line_end_ = '\r';
}

std::size_t LineReader::find_line_end() {
  while (true) {
    const std::size_t end = std::min(buffer_.find(line_end_, begin_), buffer_.size());
    if (end - begin_ > kMaxLineBytes) {
      throw DataError(
          fmt::format("{}:{}: the line is longer than the limit of {} bytes; the file "
                      "must hold one sentence per line",
                      name_, lines_read_ + 1, kMaxLineBytes));
    }
    if (end < buffer_.size() || at_end_) return end;
    read_more();
  }
}

void LineReader::clean(std::string& line) {
  if (!is_valid_utf8(line)) {
    if (on_invalid_ == OnInvalidUtf8::fail) {
      throw DataError(
          fmt::format("{}:{}: the line is not valid UTF-8; convert the file, for "
                      "example with iconv -f WINDOWS-1252 -t UTF-8",
                      name_, lines_read_));
    }
    line = repair_utf8(line);
    ++lines_repaired_;
  }
  flatten_line(line);
  if (line.starts_with(' ') || line.ends_with(' ')) line = std::string(trim_spaces(line));
}

bool LineReader::next(std::string& line) {
  const std::size_t end = find_line_end();
  if (begin_ == buffer_.size()) return false;
  line.assign(buffer_, begin_, end - begin_);
  begin_ = std::min(end + 1, buffer_.size());
  ++lines_read_;
  clean(line);
  return true;
}

bool LineReader::is_ready() const {
  return at_end_ || buffer_.find(line_end_, begin_) != std::string::npos || source_->is_ready();
}

}  // namespace onmt
