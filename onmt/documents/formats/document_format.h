#pragma once

#include <cstdint>
#include <memory>

#include "data/options/option.h"
#include "onmt/documents/base/document.h"

// The formats of documents, and the way to each one's reader.
namespace onmt {

// `text` stands for plain lines, which are no document.
enum class DocumentFormat : std::uint8_t { text, po, xliff, json, srt, vtt, html, markdown, docx };
template <>
inline constexpr std::string_view kNames<DocumentFormat> =
    "text po xliff json srt vtt html markdown docx";

// Throws DataError for a file that is malformed or over a limit, and UsageError if the file needs a
// target language that `source` does not give.
std::unique_ptr<Document> open_document(DocumentFormat format, DocumentSource source);

}  // namespace onmt
