#include "data/input/tsv_titles.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "data/input/languages.h"
#include "data/base/text.h"

namespace onmt {
namespace {

constexpr std::string_view kSourceWords = "source src original input";
constexpr std::string_view kTargetWords = "target tgt trg translation translated output";
constexpr std::string_view kOtherWords = "text sentence segment string language lang";
constexpr std::size_t kLongestTitle = 60;

bool lists(std::string_view words, const std::string& word) {
  return std::ranges::count(split_tokens(words), ascii_lower_case(word)) > 0;
}

// Returns false if the word names no language.
bool read_language(const std::string& word, const BothSides<std::string>& languages, Title& title) {
  // "No" and "It" are words; codes are written in one case.
  if (word.size() == 2 && std::isupper(static_cast<unsigned char>(word[0])) != 0 &&
      std::islower(static_cast<unsigned char>(word[1])) != 0) {
    return false;
  }
  const bool is_source = names_language(word, languages.source, languages.target);
  const bool is_target = names_language(word, languages.target, languages.source);
  if (is_source != is_target) title.by_language = is_source ? Side::source : Side::target;
  title.language = is_source || is_target ? languages[is_source ? Side::source : Side::target]
                                          : language_code_of(word);
  return !title.language.empty();
}

std::optional<Title> read_title(const Cell& cell, const BothSides<std::string>& languages) {
  if (cell.text.size() > kLongestTitle || cell.is_blank()) return std::nullopt;
  for (const Side side : kSides) {
    if (match_language(languages[side], trim_spaces(cell.text)) == LanguageMatch::exact) {
      return Title{.by_language = side, .language = languages[side]};
    }
  }
  std::string spaced = cell.text;
  std::ranges::replace_if(
      spaced,
      [](char byte) { return std::string_view("_-()[]:*").find(byte) != std::string::npos; }, ' ');
  const Tokens words = split_tokens(spaced);
  Title title;
  for (const std::string& word : words) {
    const bool is_region = !title.language.empty() && word.size() == 2;
    if (lists(kSourceWords, word)) {
      title.by_word = Side::source;
    } else if (lists(kTargetWords, word)) {
      title.by_word = Side::target;
    } else if (!is_region && !lists(kOtherWords, word) && !read_language(word, languages, title)) {
      return std::nullopt;
    }
  }
  return words.empty() ? std::nullopt : std::optional(title);
}

}  // namespace

Titles titles_of(const Row& row, const BothSides<std::string>& languages) {
  Titles titles;
  for (const Cell& cell : row.cells) titles.push_back(read_title(cell, languages));
  return titles;
}

bool tell_columns_apart(const Titles& titles) {
  std::set<std::optional<Side>> sides{std::nullopt};
  std::set<std::string> languages{""};
  for (const std::optional<Title>& title : titles) {
    if (!title) continue;
    sides.insert(title->side());
    languages.insert(title->language);
  }
  return sides.size() > 2 || languages.size() > 2;
}

}  // namespace onmt
