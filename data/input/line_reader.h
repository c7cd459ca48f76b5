#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/base/file.h"
#include "data/input/encoding.h"

namespace onmt {

inline constexpr std::size_t kMaxLineBytes = 1 << 20;

// Readers repair the text for both skip and replace; skipping is their caller's part.
enum class OnInvalid : std::uint8_t { error, skip, replace };

struct TextFormat {
  std::string encoding;  // Empty is UTF-8. See decode_text.
  OnInvalid on_invalid = OnInvalid::error;
};

// Flattened (see flatten_line), without outer spaces or the byte order mark that joining files
// leaves at the start of a line. The result is a view of `text` or of `storage`.
std::string_view tidy_text(std::string_view text, std::string& storage);

// The one reader of text files: it unpacks, decodes and cuts into lines. A line ends at LF or CRLF,
// and also at CR in a file whose start has next to no other line ends; the last line needs no end.
// A line is valid until the next call. Throws DataError, with file and line, for a line over
// kMaxLineBytes.
class LineReader {
 public:
  // Waits for the file's first bytes.
  LineReader(NamedSource source, const TextFormat& format);
  explicit LineReader(File file, const TextFormat& format = {})
      : LineReader(file_source(std::move(file)), format) {}

  // Each returns false at the end.
  bool next_unchecked(std::string_view& line);
  bool next_valid(std::string_view& line);  // Valid UTF-8.
  bool next(std::string_view& line);        // Valid and tidy.

  // From now on a line over kMaxLineBytes is no error: it reads as blank, with this flag set.
  void skip_long_lines() { skips_long_lines_ = true; }
  [[nodiscard]] bool was_too_long() const { return was_too_long_; }

  // Whether the last line had bytes that are now U+FFFD.
  [[nodiscard]] bool was_repaired() const { return was_repaired_; }

  // CRs inside the lines so far. Many suggest that they were meant to end lines.
  [[nodiscard]] std::uint64_t inner_returns() const { return inner_returns_; }

  // False when the next line would have to wait for the writer of a pipe or terminal.
  bool is_ready();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t lines_read() const { return lines_read_; }
  // Of the input, up to the last line; 0 if its size is not known.
  [[nodiscard]] double share_read() const;

 private:
  [[nodiscard]] std::string_view unread() const { return {buffer_.data() + begin_, end_ - begin_}; }
  void read_more();
  void choose_line_end();
  // The length of the next line, or npos if its end is not in the buffer.
  std::size_t find_line_end();
  void skip_rest_of_line();

  std::string name_;
  DecodedSource source_;
  OnInvalid on_invalid_;
  std::vector<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool at_end_ = false;
  bool ends_at_cr_ = false;
  bool follows_cr_ = false;  // So an LF that comes next ends no line.
  bool was_repaired_ = false;
  bool skips_long_lines_ = false;
  bool was_too_long_ = false;
  std::string repaired_;
  std::string tidied_;
  std::uint64_t bytes_buffered_ = 0;  // Ever.
  std::uint64_t lines_read_ = 0;
  std::uint64_t inner_returns_ = 0;
};

// All lines, unchecked, each ended by LF. Throws DataError if that is more than `max_bytes`.
std::string read_text_file(const Path& path, std::size_t max_bytes);

}  // namespace onmt
