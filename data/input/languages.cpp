#include "data/input/languages.h"

#include <unicode/locid.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>

#include "data/base/text.h"

namespace onmt {
namespace {

std::string canonical_tag(std::string_view tag) {
  std::string canonical = ascii_lower_case(tag) + '-';
  std::ranges::replace(canonical, '_', '-');
  return canonical;
}

std::string folded(icu::UnicodeString text) {
  std::string result;
  return text.foldCase().toUTF8String(result);
}

// The usual code for another of three letters, such as de for ger and zh for cmn.
std::optional<std::string> code_behind_alias(std::string_view word) {
  const auto is_letter = [](unsigned char byte) { return std::isalpha(byte) != 0; };
  if (word.size() != 3 || !std::ranges::all_of(word, is_letter)) return std::nullopt;
  std::string code = icu::Locale::createCanonical(std::string(word).c_str()).getLanguage();
  return code.size() == 2 ? std::optional(code) : std::nullopt;
}

std::map<std::string, std::string> codes_by_name() {
  std::map<std::string, std::string> codes;
  for (const char* const* code = icu::Locale::getISOLanguages(); *code != nullptr; ++code) {
    if (std::string_view(*code).size() == 2) codes[*code] = *code;
  }
  const icu::Locale english("en");
  for (const auto& [code, same] : std::map(codes)) {
    const icu::Locale language(code.c_str());
    icu::UnicodeString name;
    codes.emplace(folded(language.getDisplayLanguage(english, name)), code);
    codes.emplace(folded(language.getDisplayLanguage(language, name)), code);
  }
  for (const char* const* code = icu::Locale::getISOLanguages(); *code != nullptr; ++code)
    codes.emplace(icu::Locale(*code).getISO3Language(), *code);
  return codes;
}

}  // namespace

LanguageMatch match_language(std::string_view wanted, std::string_view found) {
  const std::string wanted_tag = canonical_tag(wanted);
  const std::string found_tag = canonical_tag(found);
  if (found_tag == wanted_tag) return LanguageMatch::exact;
  if (found_tag.starts_with(wanted_tag)) return LanguageMatch::narrower;
  return wanted_tag.starts_with(found_tag) ? LanguageMatch::broader : LanguageMatch::none;
}

bool names_language(std::string_view word, const std::string& tag, const std::string& other_tag) {
  const icu::Locale language = icu::Locale::createCanonical(tag.c_str());
  if (tag.empty() || language.isBogus() != 0) return false;
  Tokens names{language.getLanguage(), language.getISO3Language()};
  for (const char* reader : {"en", tag.c_str(), other_tag.empty() ? "en" : other_tag.c_str()}) {
    icu::UnicodeString name;
    names.push_back(folded(language.getDisplayLanguage(icu::Locale(reader), name)));
  }
  return std::ranges::count(names, folded(icu::UnicodeString::fromUTF8(word))) > 0 ||
         code_behind_alias(word) == names[0];
}

std::string language_code_of(std::string_view word) {
  static const std::map<std::string, std::string> codes = codes_by_name();
  const auto found = codes.find(folded(icu::UnicodeString::fromUTF8(word)));
  return found == codes.end() ? code_behind_alias(word).value_or("") : found->second;
}

bool is_known_language(const std::string& tag) {
  return *icu::Locale::createCanonical(tag.c_str()).getISO3Language() != '\0';
}

}  // namespace onmt
