#include "data/base/unicode.h"

#include <unicode/uchar.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <algorithm>

namespace onmt {

CharacterKind Character::kind() const {
  const std::uint32_t category = U_GET_GC_MASK(code);
  if ((category & U_GC_L_MASK) != 0) return CharacterKind::letter;
  if ((category & U_GC_M_MASK) != 0) return CharacterKind::mark;
  if ((category & U_GC_N_MASK) != 0) return CharacterKind::number;
  return (category & U_GC_Z_MASK) != 0 ? CharacterKind::separator : CharacterKind::other;
}

UScriptCode Character::script() const {
  UErrorCode status = U_ZERO_ERROR;
  return uscript_getScript(code, &status);
}

Character take_character(std::string_view& text) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  std::size_t length = 0;
  UChar32 code = 0;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): ICU's macro.
  U8_NEXT_OR_FFFD(bytes, length, text.size(), code);
  const Character character{.bytes = text.substr(0, length), .code = code};
  text.remove_prefix(length);
  return character;
}

Character take_character_with_marks(std::string_view& text) {
  const std::string_view start = text;
  Character character = take_character(text);
  for (std::string_view rest = text;
       !rest.empty() && take_character(rest).kind() == CharacterKind::mark;) {
    text = rest;
  }
  character.bytes = start.substr(0, start.size() - text.size());
  return character;
}

std::size_t count_characters(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0U) != 0x80; }));
}

std::string to_utf8(UChar32 code) {
  std::string text;
  return icu::UnicodeString(code).toUTF8String(text);
}

std::optional<UScriptCode> find_script(const std::string& name) {
  const std::int32_t code = u_getPropertyValueEnum(UCHAR_SCRIPT, name.c_str());
  return code < 0 ? std::nullopt : std::optional(static_cast<UScriptCode>(code));
}

}  // namespace onmt
