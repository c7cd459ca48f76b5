#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Compares language tags, and recognises the names of languages.
namespace onmt {

// In rising order of fit.
enum class LanguageMatch : std::uint8_t { none, broader, narrower, exact };

// How the tag `found` relates to `wanted`: for en, en-US is narrower; for en-US, en is broader, and
// en-GB is none. Case does not count, and _ is -.
LanguageMatch match_language(std::string_view wanted, std::string_view found);

// Whether the word names the language of `tag`: as a code of two or three letters, or by its name
// in English, in that language, or in the language of `other_tag`. False for an empty tag.
bool names_language(std::string_view word, const std::string& tag, const std::string& other_tag);

// The shortest code of the language that a word names: by a code of two or three letters, or by its
// name in English or in that language. Otherwise "".
std::string language_code_of(std::string_view word);

// Whether ICU knows the language of a tag such as de, deu or de-CH.
bool is_known_language(const std::string& tag);

}  // namespace onmt
