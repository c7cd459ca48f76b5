#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "data/byte_source.h"
#include "data/file.h"

namespace onmt {

inline constexpr std::size_t kMaxLineBytes = 1 << 20;
inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

enum class OnInvalidUtf8 : std::uint8_t { fail, replace };

// The one reader of text files. A line ends at LF, or at CR in a file whose first 64 KiB hold a CR
// and no LF; the last line needs no end. Lines come back as valid UTF-8, flattened (see
// flatten_line), without outer spaces or a byte order mark.
class LineReader {
 public:
  explicit LineReader(File file, OnInvalidUtf8 on_invalid = OnInvalidUtf8::fail);

  // Returns false at the end. Throws DataError, with file and line, for a line over kMaxLineBytes.
  bool next(std::string& line);

  // False when next would have to wait for the writer of a pipe or terminal.
  [[nodiscard]] bool is_ready() const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t lines_read() const { return lines_read_; }
  [[nodiscard]] std::uint64_t lines_repaired() const { return lines_repaired_; }

 private:
  void read_more();
  void choose_line_end();
  // The position in buffer_ of the next line's end, or buffer_.size() if the file ends first.
  std::size_t find_line_end();
  void clean(std::string& line);

  std::string name_;
  std::unique_ptr<ByteSource> source_;
  OnInvalidUtf8 on_invalid_;
  std::string buffer_;
  std::size_t begin_ = 0;  // Where the unread part of buffer_ starts.
  bool at_end_ = false;
  char line_end_ = '\n';
  std::uint64_t lines_read_ = 0;
  std::uint64_t lines_repaired_ = 0;
};

}  // namespace onmt
