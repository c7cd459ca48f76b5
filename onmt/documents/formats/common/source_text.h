#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onmt/documents/base/document.h"

// A document's text, with its lines, and the same text with some ranges replaced.
namespace onmt {

// Throws DataError if that is more than kMostDocumentBytes.
void check_document_size(std::size_t bytes, std::string_view name);

// Throws a DataError that names the file, the line and the cause.
[[noreturn]] void refuse_document(std::string_view name, std::size_t line, std::string_view cause);

// The cause to give for nesting beyond kMostDocumentDepth.
std::string explain_excess_depth();

// Converts to UTF-8 by the rules of decode_text. Throws DataError for bytes that are not valid in
// their encoding, and for NUL, which no text file has.
std::string decode_document(std::string_view bytes, std::string_view name,
                            const std::string& encoding);

// Offsets into a text, in bytes.
struct TextRange {
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct TextEdit {
  TextRange range;
  std::string replacement;
};

// The ranges may come in any order, but must not overlap.
std::string apply_edits(std::string_view text, std::vector<TextEdit> edits);

// A file that is translated by replacing ranges of its text, so that all the rest stays as it is.
class SourceText {
 public:
  // `declared_encoding` is what the file says of itself; the user's word comes before it.
  explicit SourceText(const DocumentSource& source, const std::string& declared_encoding = "");

  [[nodiscard]] const std::string& name() const { return name_; }
  // UTF-8 without a byte order mark.
  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] std::string_view text(TextRange range) const;
  [[nodiscard]] bool has_byte_order_mark() const { return has_byte_order_mark_; }
  // What ends the first line: LF, CR LF or CR.
  [[nodiscard]] std::string_view newline() const;

  // Lines count from 1, and their ranges lack the line ends.
  [[nodiscard]] std::size_t line_count() const { return line_starts_.size(); }
  [[nodiscard]] TextRange line(std::size_t number) const;
  [[nodiscard]] std::size_t line_at(std::size_t offset) const;
  [[nodiscard]] std::string place_of(std::size_t offset) const;
  [[noreturn]] void refuse(std::size_t offset, std::string_view cause) const;

  // The file's own bytes if there are no edits. Otherwise UTF-8, with a byte order mark if the file
  // had one.
  [[nodiscard]] std::string edited(std::vector<TextEdit> edits) const;

 private:
  std::string name_;
  std::string text_;
  std::string other_bytes_;  // The file, if it is not the same as text_.
  bool has_byte_order_mark_ = false;
  std::vector<std::size_t> line_starts_;
};

}  // namespace onmt
