#pragma once

#include <optional>

#include "data/base/file.h"
#include "data/base/sides.h"
#include "data/options/settings.h"
#include "onmt/documents/formats/document_format.h"
#include "onmt/inference/engine/request.h"

// The options of onmt-translate for documents and for protected lines.
namespace onmt {

struct SegmentOptions {
  DocumentFormat format = DocumentFormat::text;
  bool retranslates = false;
  Tokens patterns;
  std::optional<Path> glossary;
  std::string encoding;  // Of the glossary, if it is not Unicode.
  bool requires_exact_terms = false;
  std::optional<Path> memory;
  std::optional<Path> report;
  BothSides<std::string> languages;  // Either may be empty.
  bool splits_sentences = true;
  std::optional<AlignmentOptions> alignment;  // Unset lets the model decide.

  [[nodiscard]] bool reads_document() const { return format != DocumentFormat::text; }
};

std::vector<OptionSpec> segment_rows();

// Nothing for a job of plain lines. Throws UsageError for options that need those.
std::optional<SegmentOptions> segment_options(const Settings& settings);

}  // namespace onmt
