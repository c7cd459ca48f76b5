#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/base/text.h"
#include "onmt/documents/formats/common/source_text.h"

// The entries of a PO file. gettext's library parses and checks them, in the program
// unpack-catalog. Its writer is not used, since it drops flags that it does not know and rewraps
// every line; so each entry also says where its parts lie in the text.
namespace onmt {

struct PoEntry {
  std::optional<std::string> context;
  std::string id;
  std::optional<std::string> plural_id;
  Tokens translations;  // One, or one for each plural form.
  bool is_fuzzy = false;
  Tokens formats;  // Such as "c" and "python-brace".

  std::size_t begin = 0;           // Of the first keyword, or of the "#|" comments before it.
  std::optional<TextRange> flags;  // The last "#," comment, without its line end.
  TextRange translation_range;     // From the first msgstr to the last quote.

  [[nodiscard]] bool is_header() const { return id.empty() && !context; }
};

// Decodes the file by the charset that its header declares.
SourceText read_po_text(const DocumentSource& source);

// Without the obsolete ones. Throws DataError for a malformed file.
std::vector<PoEntry> read_po_entries(const SourceText& source);

// For each entry of a file in UTF-8, whether msgfmt -c would accept it if it were not fuzzy.
std::vector<bool> check_po_entries(std::string_view text, const std::string& name);

// The keyword and its string, in lines as gettext wraps them, without the last line end.
std::string write_po_string(std::string_view keyword, std::string_view value,
                            std::string_view newline);

}  // namespace onmt
