#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "data/vocabulary.h"
#include "transforms/base/options.h"

// The options of the tokenizers of published models, `huggingface_tokenize` and `m2m_100`.
// Importers set them, and exporters read them.
namespace onmt {

inline constexpr std::string_view kHuggingFaceTokenize = "huggingface_tokenize";
inline constexpr std::string_view kM2m100 = "m2m_100";

// Which tokens stand around a sentence. The end token after a source is otherwise add_source_eos.
enum class TagStyle : std::uint8_t {
  none,              // T5.
  bos,               // BART: <s> starts each side.
  language_first,    // mBART-50, M2M-100 and NLLB: each side starts with its language.
  language_last,     // Early NLLB: the same, but the source ends in </s> and its language.
  language_starts,   // mBART: that source, and the decoder's start token is the target's language.
  target_in_source,  // MADLAD: the source starts with the target's language.
};
template <>
inline constexpr std::string_view kNames<TagStyle> =
    "none bos language_first language_last language_starts target_in_source";

struct PublishedOptions {
  std::string tag_style = "none";
  Tokens language_tokens;
  bool cleans_up_spaces = false;
  std::string source_language;  // As the user gave them.
  std::string target_language;

  static PublishedOptions from(const OptionValues& values);
  void store_in(OptionValues& values) const;

  [[nodiscard]] TagStyle style() const { return value_named<TagStyle>(tag_style); }
  [[nodiscard]] bool needs_language(Side side) const {
    return style() >= TagStyle::language_first &&
           (side == Side::target || style() != TagStyle::target_in_source);
  }
  // Empty unless it is needed. Throws UsageError, listing the choices, if it is missing or unknown.
  [[nodiscard]] std::string language_token(Side side) const;
  // The same vocabularies, with the start token that the target's language calls for.
  [[nodiscard]] Vocabularies with_start_token(const Vocabularies& vocabularies) const;
};

}  // namespace onmt
