#include "onmt/documents/formats/xml/language_sides.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "data/input/languages.h"

namespace onmt {
namespace {

// Empty unless there is exactly one.
std::string only_other_language(const std::set<std::string>& languages, const std::string& known) {
  if (known.empty()) return "";
  Tokens others;
  for (const std::string& language : languages) {
    if (match_language(known, language) == LanguageMatch::none) others.push_back(language);
  }
  return others.size() == 1 ? others[0] : "";
}

// A side that fits `other` better is left to it, as when en-GB is translated into en.
xmlNode* best_language_side(std::span<xmlNode* const> sides, const std::string& wanted,
                            const std::string& other) {
  xmlNode* best = nullptr;
  LanguageMatch best_match = LanguageMatch::none;
  for (xmlNode* side : sides) {
    const std::string language = attribute_of(side, "lang");
    if (language.empty()) continue;
    const LanguageMatch match = match_language(wanted, language);
    if (match <= best_match || match < match_language(other, language)) continue;
    best = side;
    best_match = match;
  }
  return best;
}

}  // namespace

std::vector<std::pair<xmlNode*, xmlNode*>> pair_language_sides(std::span<xmlNode* const> entries,
                                                               std::string_view side_names,
                                                               LanguageSides wanted,
                                                               const std::string& stated_source,
                                                               std::string_view file_name) {
  if (entries.empty()) return {};
  std::set<std::string> languages;
  for (const xmlNode* entry : entries) {
    for (const xmlNode* side : find_elements(entry, side_names))
      languages.insert(ascii_lower_case(attribute_of(side, "lang")));
  }
  languages.erase("");
  if (wanted.source.empty()) wanted.source = only_other_language(languages, wanted.target);
  if (wanted.source.empty()) wanted.source = stated_source;
  if (wanted.target.empty()) wanted.target = only_other_language(languages, wanted.source);
  if (wanted.source.empty() || wanted.target.empty()) {
    throw DataError(fmt::format("{} has the languages {}; choose two with src_lang and tgt_lang",
                                file_name, fmt::join(languages, ", ")));
  }

  std::vector<std::pair<xmlNode*, xmlNode*>> pairs;
  for (const xmlNode* entry : entries) {
    const std::vector<xmlNode*> sides = find_elements(entry, side_names);
    xmlNode* source = best_language_side(sides, wanted.source, wanted.target);
    xmlNode* target = best_language_side(sides, wanted.target, wanted.source);
    if (source != nullptr && target != nullptr && source != target)
      pairs.emplace_back(source, target);
  }
  if (!pairs.empty()) return pairs;
  throw DataError(
      fmt::format("{} has no entry in both {} and {}; its languages are {}, so check src_lang and "
                  "tgt_lang",
                  file_name, wanted.source, wanted.target, fmt::join(languages, ", ")));
}

}  // namespace onmt
