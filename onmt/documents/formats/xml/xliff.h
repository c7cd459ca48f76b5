#pragma once

#include "onmt/documents/base/document.h"

namespace onmt {

// A file in XLIFF 1.x or 2.x. A new target gets a state that shows a machine has made it. A source
// without inline elements is a message, since programs spell out their placeholders in it.
std::unique_ptr<Document> open_xliff(const DocumentSource& source);

}  // namespace onmt
