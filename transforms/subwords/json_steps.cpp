#include "transforms/subwords/json_steps.h"

#include <fmt/format.h>
#include <simdutf.h>
#include <unicode/brkiter.h>
#include <unicode/normalizer2.h>
#include <unicode/regex.h>
#include <unicode/utext.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/unicode.h"

namespace onmt {
namespace {

void require_icu(UErrorCode status) {
  if (U_FAILURE(status) != 0)
    throw DataError(fmt::format("a pattern of the tokenizer fails with {}", u_errorName(status)));
}

// ICU's view of UTF-8, in which positions count bytes.
icu::LocalUTextPointer as_icu_text(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  icu::LocalUTextPointer view(
      utext_openUTF8(nullptr, text.data(), static_cast<std::int64_t>(text.size()), &status));
  require_icu(status);
  return view;
}

// Cuts a text into what matches a pattern and what lies between. No part is empty.
class PatternScanner {
 public:
  using Visit = std::function<void(std::string_view part, bool is_match)>;

  explicit PatternScanner(std::string_view pattern, bool is_literal = false) {
    UErrorCode status = U_ZERO_ERROR;
    matcher_ = std::make_shared<icu::RegexMatcher>(icu::UnicodeString::fromUTF8(pattern),
                                                   is_literal ? UREGEX_LITERAL : 0, status);
    // Some seconds, which only a pattern that backtracks without bound reaches.
    matcher_->setTimeLimit(20000, status);
    matcher_->setStackLimit(64 << 20, status);
    require_icu(status);
  }
  static PatternScanner from(const Json& pattern) {
    const bool is_literal = pattern.contains("String");
    return PatternScanner(pattern.at(is_literal ? "String" : "Regex").get<std::string>(),
                          is_literal);
  }

  void scan(std::string_view text, const Visit& visit) const {
    UErrorCode status = U_ZERO_ERROR;
    const icu::LocalUTextPointer view = as_icu_text(text);
    matcher_->reset(view.getAlias());
    std::size_t done = 0;
    while (matcher_->find(status) != 0) {
      const auto begin = static_cast<std::size_t>(matcher_->start64(status));
      const auto end = static_cast<std::size_t>(matcher_->end64(status));
      if (begin > done) visit(text.substr(done, begin - done), false);
      if (end > begin) visit(text.substr(begin, end - begin), true);
      done = end;
    }
    require_icu(status);
    if (done < text.size()) visit(text.substr(done), false);
  }

 private:
  std::shared_ptr<icu::RegexMatcher> matcher_;
};

// SentencePiece's rules of normalisation: a double-array trie of UTF-8, whose values say where a
// replacement starts in the text that follows it.
class CharacterMap {
 public:
  explicit CharacterMap(const std::string& base64) {
    std::string bytes(simdutf::maximal_binary_length_from_base64(base64.data(), base64.size()), 0);
    const simdutf::result decoded =
        simdutf::base64_to_binary(base64.data(), base64.size(), bytes.data());
    bytes.resize(decoded.error == simdutf::SUCCESS ? decoded.count : 0);
    std::uint32_t trie_bytes = 0;
    if (bytes.size() >= 4) std::memcpy(&trie_bytes, bytes.data(), 4);
    if (trie_bytes < 4 || trie_bytes > bytes.size() - 4)
      throw DataError("its precompiled_charsmap is damaged");
    units_.resize(trie_bytes / 4);
    std::memcpy(units_.data(), &bytes[4], 4 * units_.size());
    replacements_ = bytes.substr(4 + trie_bytes);
    UErrorCode status = U_ZERO_ERROR;
    graphemes_.reset(icu::BreakIterator::createCharacterInstance(icu::Locale::getRoot(), status));
    require_icu(status);
  }

  // Hugging Face's library replaces a short grapheme whole if any start of it has a rule, and else
  // each of its characters alone. SentencePiece itself would take the longest rule.
  std::string operator()(std::string_view text) const {
    std::string result;
    const auto add_characters = [&](std::string_view rest) {
      while (!rest.empty()) {
        const std::string_view character = take_character(rest).bytes;
        result += shortest_rule(character).value_or(character);
      }
    };
    if (simdutf::validate_ascii(text.data(), text.size())) {
      add_characters(text);
      return repair_utf8(result);
    }
    UErrorCode status = U_ZERO_ERROR;
    graphemes_->setText(as_icu_text(text).getAlias(), status);
    require_icu(status);
    for (std::size_t begin = 0; begin < text.size();) {
      const auto end = static_cast<std::size_t>(graphemes_->next());
      const std::string_view grapheme = text.substr(begin, end - begin);
      if (const auto whole = grapheme.size() < 6 ? shortest_rule(grapheme) : std::nullopt) {
        result += *whole;
      } else {
        add_characters(grapheme);
      }
      begin = end;
    }
    return repair_utf8(result);
  }

 private:
  // A unit has its label in the low byte and the top bit, a flag for a value in bit 8, and the
  // offset of its children above bit 9, which says whether that counts in steps of 256.
  [[nodiscard]] std::optional<std::string_view> shortest_rule(std::string_view text) const {
    const auto offset = [](std::uint32_t unit) { return (unit >> 10U) << ((unit & 0x200U) >> 6U); };
    std::size_t node = offset(units_[0]);
    for (const char each : text) {
      const auto byte = static_cast<unsigned char>(each);
      node ^= byte;
      if (byte == 0 || node >= units_.size() || (units_[node] & 0x800000ffU) != byte) break;
      const std::uint32_t unit = units_[node];
      node ^= offset(unit);
      if ((unit & 0x100U) == 0 || node >= units_.size()) continue;
      return &replacements_[std::min<std::size_t>(units_[node] & 0x7fffffffU,
                                                  replacements_.size())];
    }
    return std::nullopt;
  }

  std::vector<std::uint32_t> units_;
  std::string replacements_;  // Each ends in a zero byte.
  std::shared_ptr<icu::BreakIterator> graphemes_;
};

// A byte-level tokenizer spells each byte as a visible character: itself if it is one in Latin-1,
// and else the next from U+0100 on.
struct ByteAlphabet {
  ByteAlphabet() {
    for (UChar32 byte = 0, spare = 256; std::string& letter : letters) {
      const bool is_visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      const UChar32 code = is_visible ? byte : spare++;
      letter = to_utf8(code);
      bytes[code] = static_cast<char>(byte++);
    }
  }

  std::array<std::string, 256> letters;
  std::map<UChar32, char> bytes;
};

const ByteAlphabet& byte_alphabet() {
  static const ByteAlphabet alphabet;
  return alphabet;
}

TextStep on_each_part(std::function<std::string(std::string_view)> rewrite) {
  return [rewrite = std::move(rewrite)](Tokens& parts, bool /*starts_text*/) {
    for (std::string& part : parts) part = rewrite(part);
  };
}

TextStep in_sequence(std::vector<TextStep> steps) {
  return [steps = std::move(steps)](Tokens& parts, bool starts_text) {
    for (const TextStep& step : steps) step(parts, starts_text);
  };
}

TextStep sequence_of(const Json& components, TextStep (*make)(const Json&)) {
  std::vector<TextStep> steps;
  for (const Json& each : components) steps.push_back(make(each));
  return in_sequence(std::move(steps));
}

[[noreturn]] void refuse_component(std::string_view kind, std::string_view type) {
  throw DataError(fmt::format("its {} {:.80} is not implemented", kind, type));
}

TextStep replacing(PatternScanner pattern, std::string content) {
  return on_each_part([pattern = std::move(pattern),
                       content = std::move(content)](std::string_view text) {
    std::string result;
    pattern.scan(
        text, [&](std::string_view part, bool is_match) { result += is_match ? content : part; });
    return result;
  });
}

TextStep splitting(PatternScanner pattern, const std::string& behavior, bool inverts = false) {
  const bool removes = behavior == "Removed";
  const bool joins_previous = behavior == "MergedWithPrevious";
  const bool joins_next = behavior == "MergedWithNext";
  const bool joins_matches = behavior == "Contiguous";
  if (!removes && !joins_previous && !joins_next && !joins_matches && behavior != "Isolated")
    refuse_component("Split's behavior", behavior);
  return [=, pattern = std::move(pattern)](Tokens& parts, bool /*starts_text*/) {
    for (const std::string& whole : std::exchange(parts, {})) {
      std::optional<bool> after_match;
      pattern.scan(whole, [&](std::string_view part, bool matches) {
        const bool is_match = matches != inverts;
        const bool joins = (joins_previous && is_match && after_match == false) ||
                           (joins_next && !is_match && after_match == true) ||
                           (joins_matches && after_match == is_match);
        after_match = is_match;
        if (joins) {
          parts.back() += part;
        } else if (!removes || !is_match) {
          parts.emplace_back(part);
        }
      });
    }
  };
}

TextStep unicode_form(const std::string& form) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = icu::Normalizer2::getInstance(
      nullptr, form.starts_with("NFK") ? "nfkc" : "nfc",
      form.ends_with('C') ? UNORM2_COMPOSE : UNORM2_DECOMPOSE, status);
  require_icu(status);
  return on_each_part([normalizer](std::string_view text) {
    UErrorCode own = U_ZERO_ERROR;
    std::string result;
    return normalizer->normalize(icu::UnicodeString::fromUTF8(text), own).toUTF8String(result);
  });
}

// Each character alone, so a final sigma is like any other.
std::string in_lower_case(std::string_view text) {
  std::string result;
  while (!text.empty())
    icu::UnicodeString(take_character(text).code)
        .toLower(icu::Locale::getRoot())
        .toUTF8String(result);
  return result;
}

// Older files have add_prefix_space in place of the scheme.
std::string prepend_scheme(const Json& metaspace) {
  return metaspace.value("add_prefix_space", true) ? metaspace.value("prepend_scheme", "always")
                                                   : "never";
}

TextStep marking_spaces(const Json& component) {
  const std::string mark = component.at("replacement");
  TextStep marks = [mark, scheme = prepend_scheme(component)](Tokens& parts, bool starts_text) {
    for (std::string& part : parts) {
      part = replace_all(part, " ", mark);
      const bool is_first = std::exchange(starts_text, false);
      if (!part.empty() && !part.starts_with(mark) &&
          (scheme == "always" || (scheme == "first" && is_first)))
        part.insert(0, mark);
    }
  };
  if (!component.value("split", true)) return marks;
  return in_sequence(
      {marks, splitting(PatternScanner(mark, /*is_literal=*/true), "MergedWithNext")});
}

TextStep spelling_bytes(const Json& component) {
  // GPT-2's pattern, which the file does not state.
  constexpr std::string_view kWords =
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  std::vector<TextStep> steps;
  if (component.value("add_prefix_space", true)) {
    steps.push_back(on_each_part([](std::string_view text) {
      return (text.starts_with(' ') ? "" : " ") + std::string(text);
    }));
  }
  if (component.value("use_regex", true))
    steps.push_back(splitting(PatternScanner(kWords), "Isolated"));
  steps.push_back(on_each_part([](std::string_view text) {
    std::string letters;
    for (const char byte : text)
      letters += byte_alphabet().letters.at(static_cast<unsigned char>(byte));
    return letters;
  }));
  return in_sequence(std::move(steps));
}

// An added token may have characters outside the alphabet, and then stands for itself.
std::string bytes_of_letters(std::string_view token) {
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const auto found = byte_alphabet().bytes.find(take_character(rest).code);
    if (found == byte_alphabet().bytes.end()) return std::string(token);
    bytes += found->second;
  }
  return bytes;
}

std::string byte_of_token(std::string_view token) {
  unsigned byte = 0;
  if (token.size() != 6 || !token.starts_with("<0x") ||
      std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5] || token[5] != '>')
    return std::string(token);
  return {static_cast<char>(byte)};
}

TextStep stripping_tokens(const Json& component) {
  const std::string content = component.at("content");
  const std::size_t start = component.at("start");
  const std::size_t stop = component.at("stop");
  return on_each_part([=](std::string_view token) {
    for (std::size_t count = 0; count < start && !content.empty() && token.starts_with(content);
         ++count)
      token.remove_prefix(content.size());
    for (std::size_t count = 0; count < stop && !content.empty() && token.ends_with(content);
         ++count)
      token.remove_suffix(content.size());
    return std::string(token);
  });
}

}  // namespace

std::string byte_token(unsigned char byte) {
  return fmt::format("<0x{:02X}>", byte);
}

TextStep make_normalizer(const Json& component) {
  if (component.is_null()) return in_sequence({});
  const std::string type = component.at("type");
  if (type == "Sequence") return sequence_of(component.at("normalizers"), make_normalizer);
  if (type == "Precompiled") {
    const Json& rules = component.at("precompiled_charsmap");
    if (rules.is_null() || rules.get<std::string>().empty()) return in_sequence({});
    return on_each_part(CharacterMap(rules));
  }
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") return unicode_form(type);
  if (type == "Lowercase") return on_each_part(in_lower_case);
  if (type == "Replace")
    return replacing(PatternScanner::from(component.at("pattern")), component.at("content"));
  if (type == "Prepend") {
    return on_each_part(
        [start = component.at("prepend").get<std::string>()](std::string_view text) {
          return text.empty() ? "" : start + std::string(text);
        });
  }
  if (type != "Strip") refuse_component("normalizer", type);
  std::vector<TextStep> sides;
  if (component.at("strip_left") == true)
    sides.push_back(replacing(PatternScanner(R"(\A\s+)"), ""));
  if (component.at("strip_right") == true)
    sides.push_back(replacing(PatternScanner(R"((?<!\s)\s++\z)"), ""));
  return in_sequence(std::move(sides));
}

TextStep make_pre_tokenizer(const Json& component) {
  if (component.is_null()) return in_sequence({});
  const std::string type = component.at("type");
  if (type == "Sequence") return sequence_of(component.at("pretokenizers"), make_pre_tokenizer);
  if (type == "Metaspace") return marking_spaces(component);
  if (type == "ByteLevel") return spelling_bytes(component);
  if (type == "WhitespaceSplit") return splitting(PatternScanner(R"(\s+)"), "Removed");
  if (type == "Whitespace")
    return splitting(PatternScanner(R"(\w+|[^\w\s]+)"), "Removed", /*inverts=*/true);
  if (type == "Digits") {
    return splitting(PatternScanner(R"(\p{N})"),
                     component.at("individual_digits") == true ? "Isolated" : "Contiguous");
  }
  if (type != "Split") refuse_component("pre_tokenizer", type);
  return splitting(PatternScanner::from(component.at("pattern")), component.at("behavior"),
                   component.value("invert", false));
}

TextStep make_decoder(const Json& component) {
  if (component.is_null())
    return on_each_part([](std::string_view token) { return ' ' + std::string(token); });
  const std::string type = component.at("type");
  if (type == "Sequence") return sequence_of(component.at("decoders"), make_decoder);
  if (type == "ByteLevel") return on_each_part(bytes_of_letters);
  if (type == "ByteFallback") return on_each_part(byte_of_token);
  if (type == "Strip") return stripping_tokens(component);
  if (type == "Replace")
    return replacing(PatternScanner::from(component.at("pattern")), component.at("content"));
  // The space at the start of the text stays, and goes when the line is trimmed.
  if (type == "Metaspace") {
    return on_each_part([mark = component.at("replacement").get<std::string>()](
                            std::string_view token) { return replace_all(token, mark, " "); });
  }
  if (type != "Fuse") refuse_component("decoder", type);
  return [](Tokens& parts, bool /*starts_text*/) {
    std::string whole;
    for (const std::string& part : parts) whole += part;
    parts = {whole};
  };
}

}  // namespace onmt
