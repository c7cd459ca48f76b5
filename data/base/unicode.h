#pragma once

#include <unicode/uscript.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Walks through UTF-8 text by character, and gives the characters' Unicode properties from ICU.
namespace onmt {

enum class CharacterKind : std::uint8_t { letter, mark, number, separator, other };

struct Character {
  std::string_view bytes;
  UChar32 code = 0;  // U+FFFD for bytes that are not UTF-8.

  [[nodiscard]] CharacterKind kind() const;
  [[nodiscard]] UScriptCode script() const;
};

// Removes and returns the first character of `text`, which must not be empty.
Character take_character(std::string_view& text);
// The same, but it also takes the combining marks that follow, and includes them in `bytes`.
Character take_character_with_marks(std::string_view& text);

std::size_t count_characters(std::string_view text);
std::string to_utf8(UChar32 code);

// Finds a script by its long or short Unicode name, such as Latin or Hani.
std::optional<UScriptCode> find_script(const std::string& name);

}  // namespace onmt
