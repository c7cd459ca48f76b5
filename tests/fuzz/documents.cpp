#include <array>

#include "data/base/errors.h"
#include "onmt/documents/formats/document_format.h"
#include "tests/fuzz/fuzz.h"

// PO files and the zip of a .docx are parsed by their libraries, in other programs.
void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  using enum DocumentFormat;
  constexpr std::array kFormats{markdown, html, xliff, srt, vtt, json};
  const DocumentFormat format = kFormats[choice % kFormats.size()];
  const auto document =
      open_document(format, {.bytes = std::string(bytes), .target_language = "de"});
  for (Segment& segment : document->segments) {
    segment.target = segment.source;
    append_text(*segment.target, "*<a>&");
  }
  const std::string translated = document->render();
  try {
    open_document(format, {.bytes = translated});
  } catch (const UsageError& error) {
    throw std::logic_error(std::string("the translated file is malformed: ") + error.what());
  }
}
