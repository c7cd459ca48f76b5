#pragma once

#include <span>
#include <string>

#include "onmt/documents/base/document.h"
#include "onmt/documents/formats/catalogs/plural_forms.h"
#include "onmt/documents/formats/catalogs/po_entries.h"

namespace onmt {

struct PoHeader {
  std::string text;
  PluralForms plurals;  // Unspecified if no entry has a plural.
};

// The header that the translated file needs. It declares UTF-8, the target language and its plural
// forms, and has no field at a template's value. Fields that are already right stay as they are.
// Throws UsageError if there are plurals, and neither the file nor the language tells their forms.
PoHeader complete_po_header(std::span<const PoEntry> entries, const DocumentSource& source);

}  // namespace onmt
