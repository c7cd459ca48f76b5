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

// The most memory that the document is expected to take from opening to rendering, with its targets
// and its helper program. The factors were measured on files of the densest markup, so a real file
// takes about a tenth of this. It unpacks a .docx, and may then throw DataError.
std::uint64_t document_memory_bound(DocumentFormat format, const DocumentSource& source);

}  // namespace onmt
