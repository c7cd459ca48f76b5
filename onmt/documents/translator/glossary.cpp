#include "onmt/documents/translator/glossary.h"

#include <fmt/format.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <map>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/base/unicode.h"
#include "data/input/corpus_format.h"
#include "onmt/documents/base/document.h"
#include "onmt/documents/formats/xml/term_base.h"

namespace onmt {
namespace {

TermPairs read_term_table(const Path& path, const BothSides<std::string>& languages) {
  const auto reader =
      open_pairs({.format = &tsv_format(), .files = {path}, .languages = languages});
  TermPairs pairs;
  for (TextPair pair; reader->next(pair);) pairs.emplace_back(pair.source, pair.target);
  const ReadTotals& totals = reader->totals();
  if (const auto& empty = totals.first_empty) {
    throw DataError(fmt::format("{}:{}: a term lacks its {}; fill it in, or remove the row",
                                path.string(), empty->line,
                                empty->side == Side::source ? "source" : "translation"));
  }
  for (const auto& [reason, count] : totals.dropped)
    throw DataError(fmt::format("{}: {} rows are no terms ({})", path.string(), count, reason));
  return pairs;
}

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

TermPairs read_glossary(const Path& path, const BothSides<std::string>& languages) {
  const std::string extension = ascii_lower_case(path.extension().string());
  TermPairs pairs = extension == ".tbx" || extension == ".xml"
                        ? read_tbx(read_whole_file(path, kMostDocumentBytes), path.string(),
                                   languages.source, languages.target)
                        : read_term_table(path, languages);
  if (pairs.empty()) throw DataError(fmt::format("{} has no terms", path.string()));
  return pairs;
}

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
    if (is_acronym(entries_.firsts[term].first) && !is_acronym(text.substr(begin, end - begin)))
      continue;
    matches.push_back({begin, end, entries_.translations[term], is_exact});
  }
  return matches;
}

bool has_term(std::string_view text, std::span<const std::string> terms, bool may_inflect) {
  const icu::UnicodeString whole = folded(text);
  const auto has_stem = [&](const std::string& word) {
    icu::UnicodeString stem = folded(word);
    if (stem.length() > 5) stem.truncate(stem.length() - 2);
    return whole.indexOf(stem) >= 0;
  };
  return std::ranges::any_of(terms, [&](const std::string& term) {
    return may_inflect ? std::ranges::all_of(split_tokens(term), has_stem)
                       : whole.indexOf(folded(term)) >= 0;
  });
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
