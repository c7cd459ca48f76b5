#pragma once

#include "onmt/documents/base/document.h"

namespace onmt {

// GitHub's Markdown, with footnotes and front matter. A translated paragraph becomes one line, and
// all else keeps its bytes.
std::unique_ptr<Document> open_markdown(const DocumentSource& source);

}  // namespace onmt
