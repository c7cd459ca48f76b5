#pragma once

#include <unicode/uscript.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Characters and their properties, from ICU.
namespace onmt {

enum class CharacterKind : std::uint8_t { letter, mark, number, separator, other };

struct Character {
  std::string_view bytes;
  UChar32 code = 0;  // U+FFFD for bytes that are not UTF-8.

  [[nodiscard]] CharacterKind kind() const;
  [[nodiscard]] UScriptCode script() const;
};

// Removes the first character of `text`, which is not empty.
Character take_character(std::string_view& text);
// The same, and the combining marks that follow it: they are in `bytes`.
Character take_character_with_marks(std::string_view& text);

std::size_t count_characters(std::string_view text);
std::string to_utf8(UChar32 code);

// From a name such as Latin or Hani.
std::optional<UScriptCode> find_script(const std::string& name);

}  // namespace onmt
