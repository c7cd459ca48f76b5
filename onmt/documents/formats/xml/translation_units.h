#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onmt/documents/base/segment.h"

namespace onmt {

// Reads the source and the target of each unit of a translation memory in TMX.
//
// <bpt> and <ept> are a pair where they nest well, and <hi> is one too. All other codes are words.
// Every inline that is not text has its native code in `text`. A target's inline has the id of its
// counterpart in the source, which is found by the attribute x, else by equal code, else by i, else
// by order; without a counterpart it has an id that the source lacks.
//
// A language may be empty if the file leaves no doubt (language_sides.h). Throws DataError for a
// malformed file.
std::vector<std::pair<Inlines, Inlines>> read_tmx_units(std::string_view bytes,
                                                        std::string_view name,
                                                        const std::string& source_language,
                                                        const std::string& target_language);

}  // namespace onmt
