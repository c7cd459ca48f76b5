#include "onmt/documents/translator/glossary.h"

#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "data/base/unicode.h"

namespace onmt {
namespace {

bool is_acronym(std::string_view term) {
  for (bool follows_capital = false; !term.empty();) {
    const bool is_capital = u_isupper(take_character(term).code) != 0;
    if (is_capital && follows_capital) return true;
    follows_capital = is_capital;
  }
  return false;
}

icu::UnicodeString folded(std::string_view text) {
  return icu::UnicodeString::fromUTF8(text).foldCase();
}

}  // namespace

Glossary::Entries Glossary::group(const TermPairs& pairs) {
  Entries entries;
  std::map<std::string_view, std::size_t> places;
  for (const auto& [source, target] : pairs) {
    const auto [place, is_new] = places.emplace(source, places.size());
    if (is_new) {
      entries.firsts.emplace_back(source, target);
      entries.translations.emplace_back();
    }
    Tokens& translations = entries.translations[place->second];
    if (std::ranges::count(translations, target) == 0) translations.push_back(target);
  }
  return entries;
}

std::vector<Glossary::Match> Glossary::find(std::string_view text) const {
  std::vector<Match> matches;
  if (entries_.firsts.empty()) return matches;
  for (const auto& [begin, end, term, is_exact] : index_.find(text)) {
    const auto& [source, target] = entries_.firsts[term];
    const std::string_view found = text.substr(begin, end - begin);
    if (is_acronym(source) && !is_acronym(found)) continue;
    if (source == target && found[0] != source[0] &&
        std::isupper(static_cast<unsigned char>(source[0])) != 0)
      continue;
    matches.push_back({begin, end, entries_.translations[term], is_exact});
  }
  return matches;
}

std::size_t count_terms(std::string_view text, std::span<const std::string> terms,
                        bool may_inflect) {
  const icu::UnicodeString whole = folded(text);
  std::size_t count = 0;
  for (const std::string& term : terms) {
    std::size_t of_term = SIZE_MAX;
    for (const std::string& part : may_inflect ? split_tokens(term) : Tokens{term}) {
      icu::UnicodeString stem = folded(part);
      if (may_inflect && stem.length() > 5) stem.truncate(stem.length() - 2);
      std::size_t of_part = 0;
      for (std::int32_t at = whole.indexOf(stem); at >= 0;
           at = whole.indexOf(stem, at + stem.length()))
        ++of_part;
      of_term = std::min(of_term, of_part);
    }
    count += of_term;
  }
  return count;
}

Tokens with_capitalized(std::span<const std::string> terms) {
  Tokens forms(terms.begin(), terms.end());
  for (std::string_view term : terms) {
    const UChar32 first = take_character(term).code;
    const auto rest_of_word = icu::UnicodeString::fromUTF8(term.substr(0, term.find(' ')));
    if (u_islower(first) != 0 && icu::UnicodeString(rest_of_word).toLower() == rest_of_word)
      forms.push_back(to_utf8(u_totitle(first)) + std::string(term));
  }
  return forms;
}

}  // namespace onmt
