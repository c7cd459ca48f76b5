#pragma once

#include "onmt/documents/base/document.h"

namespace onmt {

// A gettext catalogue or template. An entry with a plural gives two segments, its singular and its
// plural, or only the plural if no form needs the other. New translations are marked fuzzy, and one
// that gettext's checks refuse is rejected.
std::unique_ptr<Document> open_po_catalog(const DocumentSource& source);

}  // namespace onmt
