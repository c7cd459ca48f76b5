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
#include "onmt/documents/formats/xml/xliff.h"

namespace onmt {
namespace {

struct FormatReader {
  DocumentFormat format;
  std::unique_ptr<Document> (*open)(const DocumentSource&);
};

constexpr std::array kFormatReaders{
    FormatReader{DocumentFormat::po, open_po_catalog},
    FormatReader{DocumentFormat::xliff, open_xliff},
    FormatReader{DocumentFormat::json, open_json_catalog},
    FormatReader{DocumentFormat::srt, open_srt},
    FormatReader{DocumentFormat::vtt, open_vtt},
    FormatReader{DocumentFormat::html, open_html_page},
    FormatReader{DocumentFormat::markdown, open_markdown},
    FormatReader{DocumentFormat::docx, open_docx},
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

}  // namespace onmt
