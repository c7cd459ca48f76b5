#include "transforms/tokenizers/onmt_words.h"

#include <fmt/format.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "data/base/unicode.h"
#include "transforms/subwords/bpe_model.h"

namespace onmt {
namespace {

// A character that the Tokenizer reserves for its own marks is replaced by a look-alike.
void append_character(std::string& text, const Character& character,
                      const OnmtTokenizerOptions& options) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kStandIns{
      {{"▁", "_"}, {"￭", "■"}, {"￨", "│"}, {"％", "%"}, {"＃", "#"}, {"：", ":"}}};
  std::string_view bytes = character.bytes;
  for (const auto& [reserved, stand_in] : kStandIns) {
    if (character.code < 0x80 || options.no_substitution) break;
    if (!bytes.starts_with(reserved)) continue;
    text += stand_in;
    bytes.remove_prefix(reserved.size());
    break;
  }
  text += bytes;
}

std::string escaped(const Character& separator, const OnmtTokenizerOptions& options) {
  if (options.no_substitution) return to_utf8(separator.code);
  return fmt::format("{}{:0{}x}", kEscapeMark, separator.code, kEscapeDigits);
}

// The code point of the escape that the text starts with, or 0 if there is none.
std::uint16_t escaped_code(std::string_view text) {
  if (!text.starts_with(kEscapeMark) || text.size() < kEscapeMark.size() + kEscapeDigits) return 0;
  const char* const digits = text.data() + kEscapeMark.size();
  std::uint16_t code = 0;
  const char* const end = std::from_chars(digits, digits + kEscapeDigits, code, 16).ptr;
  return end == digits + kEscapeDigits ? code : std::uint16_t{0};
}

bool is_ignored(UChar32 code) {
  return code < ' ' || code == 0xfeff;
}

// Takes the placeholder that the line starts with. One that is not closed takes the whole line.
OnmtWord take_placeholder(std::string_view& line, const OnmtTokenizerOptions& options,
                          bool drops_controls) {
  OnmtWord word;
  while (!line.empty() && !word.text.ends_with(kPlaceholderEnd)) {
    const Character character = take_character(line);
    if (character.kind() == CharacterKind::separator) {
      word.text += escaped(character, options);
    } else if (!drops_controls || !is_ignored(character.code)) {
      word.text += character.bytes;
    }
  }
  word.is_preserved = options.preserve_placeholders && word.text.ends_with(kPlaceholderEnd);
  return word;
}

// Splits a line in the modes none and space.
OnmtWords split_at_placeholders(std::string_view line, const OnmtTokenizerOptions& options) {
  const bool splits_at_spaces = options.mode == "space";
  OnmtWords words;
  bool is_open = false;  // Whether the next character may join the last word.
  bool follows_space = true;
  while (!line.empty()) {
    if (line.starts_with(kPlaceholderStart)) {
      if (!follows_space) words.back().joins_right = true;
      if (is_open) words.back().is_preserved = options.preserve_segmented_tokens;
      OnmtWord& word = words.emplace_back(take_placeholder(line, options, false));
      word.is_preserved |= options.preserve_segmented_tokens && is_placeholder(word.text);
      is_open = follows_space = false;
      continue;
    }
    const Character character = take_character(line);
    const bool is_space = character.kind() == CharacterKind::separator;
    if (is_space && splits_at_spaces) {
      is_open = false;
    } else {
      if (!is_open && !follows_space && !is_space) words.back().joins_right = true;
      if (!std::exchange(is_open, true)) words.emplace_back();
      append_character(words.back().text, character, options);
    }
    follows_space = is_space;
  }
  return words;
}

// Finds where a word's letters change between capitals, lower case and no case. A first capital
// goes with whatever follows it.
class CaseTracker {
 public:
  [[nodiscard]] bool breaks_at(UChar32 letter) const {
    return length_ > 0 && !is_after_first_capital() && case_of(letter) != case_;
  }

  void add(UChar32 letter, std::size_t characters) {
    if (length_ == 0) case_ = case_of(letter);
    if (length_ > 0 && case_ == Case::upper && case_of(letter) != Case::upper) case_ = Case::lower;
    if (length_ == 0 && characters > 1 && case_ == Case::upper) case_ = Case::lower;
    length_ += characters;
  }

 private:
  enum class Case : std::uint8_t { none, lower, upper };

  static Case case_of(UChar32 letter) {
    if (u_isupper(letter) != 0) return Case::upper;
    return u_islower(letter) != 0 ? Case::lower : Case::none;
  }

  [[nodiscard]] bool is_after_first_capital() const { return length_ == 1 && case_ == Case::upper; }

  Case case_ = Case::none;  // The case that the next letter must have to continue the word.
  std::size_t length_ = 0;  // The characters so far, combining marks included.
};

// Splits a line in the modes conservative, aggressive and char, by the kinds of its characters.
class KindSplitter {
 public:
  explicit KindSplitter(const OnmtTokenizerOptions& options)
      : options_(options),
        is_conservative_(options.mode == "conservative"),
        splits_all_(options.mode == "char") {
    for (const std::string& name : options.segment_alphabet) {
      split_scripts_.push_back(find_script(name).value_or(USCRIPT_INVALID_CODE));
    }
  }

  OnmtWords split(std::string_view line) {
    while (!line.empty()) {
      std::string_view rest = line;
      if (is_ignored(take_character(rest).code)) {
        line = rest;
      } else if (line.starts_with(kPlaceholderStart)) {
        start_word(Kind::placeholder, take_placeholder(line, options_, true));
      } else {
        const Character character = take_character_with_marks(line);
        add(character, line);
      }
    }
    return std::move(words_);
  }

 private:
  enum class Kind : std::uint8_t { space, letter, number, symbol, placeholder };

  // Stands for the script of digits, and of what the conservative mode keeps within words.
  static constexpr int kDigits = -2;

  // If no space precedes the new word, the less important of the two neighbours gets the joiner:
  // a symbol, else a placeholder, else a number.
  void start_word(Kind kind, OnmtWord word = {}) {
    const bool is_lesser = kind == Kind::symbol ||
                           (kind == Kind::placeholder && last_ == Kind::number) ||
                           (kind != Kind::letter && last_ == Kind::letter);
    if (last_ != Kind::space) (is_lesser ? word.joins_left : words_.back().joins_right) = true;
    words_.push_back(std::move(word));
    last_ = kind;
    case_ = {};
  }

  // Starts a new word within a run of letters or of digits.
  void cut() {
    words_.back().is_preserved |= options_.preserve_segmented_tokens;
    start_word(last_);
  }

  [[nodiscard]] bool stays_in_word(const Character& character, std::string_view rest) const {
    if (character.kind() == CharacterKind::number || character.code == '_') return true;
    if (last_ != Kind::letter && last_ != Kind::placeholder) return false;
    if (character.code == '-') return true;
    if ((character.code != '.' && character.code != ',') || rest.empty()) return false;
    const CharacterKind next = take_character(rest).kind();
    return next == CharacterKind::letter || next == CharacterKind::number;
  }

  // A letter that several scripts share goes with the one before it.
  [[nodiscard]] int script_of(const Character& letter) const {
    const UScriptCode script = letter.script();
    if (script != USCRIPT_COMMON) return script;
    if (script_ >= 0 && uscript_hasScript(letter.code, static_cast<UScriptCode>(script_)) != 0) {
      return script_;
    }
    std::array<UScriptCode, 32> sharing{};
    UErrorCode status = U_ZERO_ERROR;
    uscript_getScriptExtensions(letter.code, sharing.data(), sharing.size(), &status);
    return sharing[0];
  }

  void add_letter(const Character& letter, int script) {
    const bool changes_script = script != script_ || last_ == Kind::placeholder;
    if (last_ != Kind::letter) {
      if (last_ == Kind::placeholder && options_.segment_alphabet_change) {
        words_.back().is_preserved |= options_.preserve_segmented_tokens;
      }
      start_word(Kind::letter);
    } else if ((changes_script ? options_.segment_alphabet_change
                               : std::ranges::count(split_scripts_, script) > 0) ||
               (options_.segment_case && case_.breaks_at(letter.code))) {
      cut();
    }
    script_ = script;
    if (options_.segment_case) case_.add(letter.code, count_characters(letter.bytes));
  }

  void add_separator(const Character& separator) {
    std::string_view marks = separator.bytes;
    take_character(marks);
    if (marks.empty()) {
      last_ = Kind::space;
    } else {
      start_word(Kind::symbol, {.text = escaped(separator, options_).append(marks)});
    }
  }

  void add(const Character& character, std::string_view rest) {
    const CharacterKind kind = character.kind();
    if (kind == CharacterKind::separator) {
      add_separator(character);
      return;
    }
    if (is_conservative_ && stays_in_word(character, rest)) {
      add_letter(character, kDigits);
    } else if (splits_all_ || (kind != CharacterKind::letter && kind != CharacterKind::number)) {
      const bool is_stray_mark = kind == CharacterKind::mark;
      start_word(Kind::symbol,
                 {.is_preserved = is_stray_mark && options_.preserve_segmented_tokens});
    } else if (kind == CharacterKind::letter) {
      add_letter(character, script_of(character));
    } else if (last_ != Kind::number) {
      start_word(Kind::number);
    } else if (options_.segment_numbers) {
      cut();
    }
    append_character(words_.back().text, character, options_);
  }

  const OnmtTokenizerOptions& options_;
  bool is_conservative_;
  bool splits_all_;
  std::vector<int> split_scripts_;
  OnmtWords words_;
  Kind last_ = Kind::space;
  int script_ = USCRIPT_INVALID_CODE;  // The script of the last letter.
  CaseTracker case_;
};

}  // namespace

bool is_placeholder(std::string_view text) {
  const std::size_t start = text.find(kPlaceholderStart);
  return start != std::string_view::npos &&
         text.find(kPlaceholderEnd, start + kPlaceholderStart.size() + 1) != std::string_view::npos;
}

OnmtWords split_onmt_words(std::string_view line, const OnmtTokenizerOptions& options) {
  if (options.mode == "none" || options.mode == "space") {
    return split_at_placeholders(line, options);
  }
  return KindSplitter(options).split(line);
}

std::string unescaped(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    if (const std::uint16_t code = escaped_code(text); code != 0) {
      result += to_utf8(code);
      text.remove_prefix(kEscapeMark.size() + kEscapeDigits);
    } else {
      result += take_character(text).bytes;
    }
  }
  return result;
}

}  // namespace onmt
