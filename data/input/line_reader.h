#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/base/file.h"
#include "data/input/encoding.h"
#include "data/options/settings.h"

// Reads text files line by line, whatever their compression, encoding and line ends.
namespace onmt {

inline constexpr std::size_t kMaxLineBytes = 1 << 20;

// What to do with text that is not valid in its encoding. Readers repair it for both skip and
// replace; skipping it is up to their caller.
enum class OnInvalid : std::uint8_t { error, skip, replace };
template <>
inline constexpr std::string_view kNames<OnInvalid> = "error skip replace";

struct TextFormat {
  std::string encoding;  // Empty is UTF-8. See decode_text.
  OnInvalid on_invalid = OnInvalid::error;
};

// The options encoding and on_invalid, as they apply to corpora.
std::vector<OptionSpec> text_format_rows();
// Reads those two options. Throws UsageError for an unknown encoding.
TextFormat text_format(const Settings& settings);

// Applies flatten_line, and removes outer spaces and the byte order marks that concatenating files
// leaves at the start of a line. The result is a view of `text` or of `storage`.
std::string_view tidy_text(std::string_view text, std::string& storage);

// Unpacks a file, decodes it and cuts it into lines. A line ends at LF or CRLF, and also at CR if
// the file's start has almost no other line ends; the last line needs no end. A line is valid until
// the next call. One thread uses it. Throws DataError, with file and line, for a line over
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

  // Replaces kMaxLineBytes, for files whose lines are not sentences.
  void allow_lines_of(std::size_t bytes) { max_line_bytes_ = bytes; }
  // From now on, a line over the limit is not an error. It reads as empty, and was_too_long is
  // true.
  void skip_long_lines() { skips_long_lines_ = true; }
  [[nodiscard]] bool was_too_long() const { return was_too_long_; }

  // Whether the last line had bytes that are now U+FFFD.
  [[nodiscard]] bool was_repaired() const { return was_repaired_; }

  // How many CRs have stood inside lines so far. They may have been meant as line ends.
  [[nodiscard]] std::uint64_t inner_returns() const { return inner_returns_; }

  // False when the next line would have to wait for the writer of a pipe or terminal.
  bool is_ready();

  // Before the first line is read, the start of the text; on a pipe, maybe just its first line.
  [[nodiscard]] std::string_view start() const { return unread().substr(0, kSampleBytes); }
  [[nodiscard]] std::uint64_t window_bytes() const { return source_.text->window_bytes(); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t lines_read() const { return lines_read_; }
  // The share of the input that has been returned as lines; 0 if its size is not known.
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
  std::size_t max_line_bytes_ = kMaxLineBytes;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool at_end_ = false;
  bool ends_at_cr_ = false;
  bool follows_cr_ = false;  // The last line ended at a CR, so an LF that comes next belongs to it.
  bool was_repaired_ = false;
  bool skips_long_lines_ = false;
  bool was_too_long_ = false;
  std::string repaired_;
  std::string tidied_;
  std::uint64_t bytes_buffered_ = 0;  // Since the start of the file.
  std::uint64_t lines_read_ = 0;
  std::uint64_t inner_returns_ = 0;
};

// The text of a warning, for when LineReader::inner_returns is not 0.
std::string describe_inner_returns(std::uint64_t returns);

// All lines of a file, each ended by LF and not checked for valid UTF-8. Throws DataError if that
// is more than `max_bytes`; a line has no limit of its own.
std::string read_text_file(const Path& path, std::size_t max_bytes);

}  // namespace onmt
