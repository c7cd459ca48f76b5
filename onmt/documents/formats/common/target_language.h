#pragma once

#include <string>

#include "onmt/documents/base/document.h"

namespace onmt {

// The language that a bilingual file is to declare: `declared`, if that fits the wanted one or none
// is wanted. Throws DataError if the file has translations into another language, since the result
// would mix the two.
std::string choose_target_language(const DocumentSource& source, const std::string& declared,
                                   bool has_translations);

}  // namespace onmt
