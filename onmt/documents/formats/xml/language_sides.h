#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onmt/documents/formats/xml/xml_tree.h"

// Chooses two languages of a multilingual XML file, such as a term base or a translation memory.
namespace onmt {

struct LanguageSides {
  std::string source;
  std::string target;
};

// The children of each entry that are named among `side_names` have xml:lang or lang. Returns those
// that fit the two languages best, for each entry that has both. An empty language is the file's
// `stated_source`, or the only other language in the file. Throws DataError if that leaves a doubt,
// or if there are entries and none has both.
std::vector<std::pair<xmlNode*, xmlNode*>> pair_language_sides(std::span<xmlNode* const> entries,
                                                               std::string_view side_names,
                                                               LanguageSides wanted,
                                                               const std::string& stated_source,
                                                               std::string_view file_name);

}  // namespace onmt
