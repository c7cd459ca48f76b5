#pragma once

#include "onmt/documents/base/document.h"

namespace onmt {

// A JSON file whose strings are a program's messages. Keys and the metadata of Chrome's, FormatJS's
// and Flutter's (ARB) catalogues are not text.
std::unique_ptr<Document> open_json_catalog(const DocumentSource& source);

}  // namespace onmt
