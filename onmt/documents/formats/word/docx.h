#pragma once

#include "onmt/documents/base/document.h"

namespace onmt {

// A Word document: its body, headers, footers, notes and comments. A member in which nothing is
// translated keeps its bytes.
std::unique_ptr<Document> open_docx(const DocumentSource& source);

}  // namespace onmt
