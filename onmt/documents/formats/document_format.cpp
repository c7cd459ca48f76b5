#include "onmt/documents/formats/document_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/base/errors.h"
#include "onmt/documents/formats/catalogs/json_catalog.h"
#include "onmt/documents/formats/catalogs/po_catalog.h"
#include "onmt/documents/formats/common/source_text.h"
#include "onmt/documents/formats/html/html_page.h"
#include "onmt/documents/formats/markdown/markdown.h"
#include "onmt/documents/formats/subtitles/subtitles.h"
#include "onmt/documents/formats/word/docx.h"
#include "onmt/documents/formats/word/word_package.h"
#include "onmt/documents/formats/xml/xliff.h"

namespace onmt {
namespace {

constexpr std::uint64_t kDocumentBaseMemory = 24 << 20;

struct FormatReader {
  DocumentFormat format;
  std::unique_ptr<Document> (*open)(const DocumentSource&);
  // Memory goes by the file's bytes, and far more by those signs that make a node or a segment.
  std::uint64_t memory_per_byte;
  std::string_view signs;
  std::uint64_t memory_per_sign;

  [[nodiscard]] std::uint64_t memory_for(std::string_view bytes) const {
    std::uint64_t memory = memory_per_byte * bytes.size();
    for (const char sign : signs)
      memory += memory_per_sign * static_cast<std::uint64_t>(std::ranges::count(bytes, sign));
    return memory;
  }
};

constexpr std::array kFormatReaders{
    FormatReader{DocumentFormat::po, open_po_catalog, 24, "\"", 300},
    FormatReader{DocumentFormat::xliff, open_xliff, 24, "<=", 1000},
    FormatReader{DocumentFormat::json, open_json_catalog, 16, "\"", 250},
    FormatReader{DocumentFormat::srt, open_srt, 16, "\r\n<{", 900},
    FormatReader{DocumentFormat::vtt, open_vtt, 24, "\r\n<", 900},
    FormatReader{DocumentFormat::html, open_html_page, 48, "<=", 700},
    FormatReader{DocumentFormat::markdown, open_markdown, 72, "\r\n|*_~[]<>`@", 2400},
    FormatReader{DocumentFormat::docx, open_docx, 100, "<=", 500},
};

const FormatReader& reader_of(DocumentFormat format) {
  const auto* reader = std::ranges::find(kFormatReaders, format, &FormatReader::format);
  if (reader == kFormatReaders.end())
    throw UsageError(fmt::format("{} is not a format of documents", name_of(format)));
  return *reader;
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the bytes are freed once they are read.
std::unique_ptr<Document> open_document(DocumentFormat format, DocumentSource source) {
  check_document_size(source.bytes.size(), source.name);
  return reader_of(format).open(source);
}

std::uint64_t document_memory_bound(DocumentFormat format, const DocumentSource& source) {
  check_document_size(source.bytes.size(), source.name);
  const FormatReader& reader = reader_of(format);
  if (format != DocumentFormat::docx) return kDocumentBaseMemory + reader.memory_for(source.bytes);
  // Both programs hold the old zip file and the new one, some more than once.
  std::uint64_t memory = kDocumentBaseMemory + (10 * source.bytes.size());
  for (const WordMember& member : WordPackage(source).read_text_members())
    memory += reader.memory_for(member.xml);
  return memory;
}

}  // namespace onmt
