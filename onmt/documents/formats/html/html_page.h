#pragma once

#include "onmt/documents/base/document.h"

namespace onmt {

// A page or a fragment of HTML. Once anything is translated, the page's lang is the target language
// and the encoding that it declares is UTF-8.
std::unique_ptr<Document> open_html_page(const DocumentSource& source);

}  // namespace onmt
