#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onmt {

// Reads a term base in TBX 2 or 3. Each source term of a concept is paired with one target term:
// the preferred one, or else the first that is not deprecated. A language may be empty if the file
// leaves no doubt (language_sides.h). Throws DataError for a malformed file.
std::vector<std::pair<std::string, std::string>> read_tbx(std::string_view bytes,
                                                          std::string_view name,
                                                          const std::string& source_language,
                                                          const std::string& target_language);

}  // namespace onmt
