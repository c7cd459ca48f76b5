#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "data/base/sides.h"
#include "data/base/text.h"
#include "transforms/subwords/subword_model.h"

namespace onmt {

inline constexpr std::string_view kTokenize = "tokenize";
inline constexpr std::string_view kSentencePiece = "sentencepiece";
inline constexpr std::string_view kBpe = "bpe";
inline constexpr std::string_view kOnmtTokenize = "onmt_tokenize";
inline constexpr std::string_view kMarian = "marian";
inline constexpr std::string_view kFilterTooLong = "filtertoolong";
inline constexpr std::string_view kPrefix = "prefix";
inline constexpr std::string_view kSuffix = "suffix";
inline constexpr std::string_view kNormalize = "normalize";
inline constexpr std::string_view kClean = "clean";
inline constexpr std::string_view kUppercase = "uppercase";
inline constexpr std::string_view kSwitchOut = "switchout";
inline constexpr std::string_view kTokenDrop = "tokendrop";
inline constexpr std::string_view kTokenMask = "tokenmask";

inline constexpr std::array kTokenizers{kTokenize, kSentencePiece, kBpe, kOnmtTokenize, kMarian};
inline constexpr std::array kTokenNoise{kSwitchOut, kTokenDrop, kTokenMask};

inline constexpr std::string_view kMaskToken = "<mask>";

// The options of the OpenNMT Tokenizer, under its names.
struct OnmtTokenizerSettings {
  std::string mode = "none";  // Or space, char, conservative, aggressive.
  std::string joiner = "\uFFED";
  Tokens segment_alphabet;
  bool joiner_annotate = false;
  bool joiner_new = false;
  bool spacer_annotate = false;
  bool spacer_new = false;
  bool no_substitution = false;
  bool preserve_placeholders = false;
  bool preserve_segmented_tokens = false;
  bool segment_case = false;
  bool segment_numbers = false;
  bool segment_alphabet_change = false;
};

template <class Settings, class Visit>
void for_each_tokenizer_option(Settings& settings, const Visit& visit) {
  visit("mode", settings.mode);
  visit("joiner", settings.joiner);
  visit("segment_alphabet", settings.segment_alphabet);
  visit("joiner_annotate", settings.joiner_annotate);
  visit("joiner_new", settings.joiner_new);
  visit("spacer_annotate", settings.spacer_annotate);
  visit("spacer_new", settings.spacer_new);
  visit("no_substitution", settings.no_substitution);
  visit("preserve_placeholders", settings.preserve_placeholders);
  visit("preserve_segmented_tokens", settings.preserve_segmented_tokens);
  visit("segment_case", settings.segment_case);
  visit("segment_numbers", settings.segment_numbers);
  visit("segment_alphabet_change", settings.segment_alphabet_change);
}

struct NormalizeSettings {
  BothSides<std::string> languages;
  bool rewrites_penn_quotes = true;
  bool moves_commas = true;
  bool rewrites_numbers = true;
  bool rewrites_wide_punctuation = false;
  bool removes_controls = false;
};

// What a sample of a corpus's side is written in.
struct Writing {
  Tokens scripts;
  bool has_spaces = true;  // Between its words.
};

struct CleanSettings {
  bool drops_equal_sides = true;
  bool drops_repeated_characters = true;
  bool drops_repeated_words = true;
  // Negative is unset: the default holds, where words are set apart by spaces.
  double min_token_length = -1;
  double max_token_length = -1;
  double max_ratio = -1;
  Tokens allowed_scripts;  // None means those of the sample.
  Tokens banned_scripts;
  BothSides<Writing> sampled;
};

struct NoiseSettings {
  double uppercase_share = 0.01;
  double switchout_temperature = 1;
  double drop_temperature = 1;
  double mask_temperature = 1;
};

// All that decides what a pipeline does.
struct PipelineSettings {
  Tokens transforms;                  // Names, in the order they run.
  BothSides<std::size_t> max_tokens;  // For filtertoolong.
  BothSides<Tokens> prefixes;
  BothSides<Tokens> suffixes;
  Tokens tags;                                   // Every corpus's prefix and suffix tokens.
  BothSides<SubwordType> subword_types;          // What the tokenizer needs.
  BothSides<SharedSubwordModel> subword_models;  // Of those types, once they are loaded.
  BothSides<SubwordSampling> sampling;
  BothSides<OnmtTokenizerSettings> tokenizer;
  NormalizeSettings normalize;
  CleanSettings clean;
  NoiseSettings noise;
  BothSides<std::size_t> truncation;  // Most tokens that a corpus pair keeps; 0 is all.
  // The end token's id follows those of a source. It is not among the tokens that a pipeline gives.
  bool ends_source = false;

  [[nodiscard]] bool uses(std::string_view transform) const;
  [[nodiscard]] bool tokenizes() const;
  [[nodiscard]] bool uses_subwords() const { return subword_types != BothSides<SubwordType>{}; }
  [[nodiscard]] bool samples_subwords(Side side) const;
  [[nodiscard]] bool truncates() const { return truncation != BothSides<std::size_t>{}; }
  // Whether a training pair can come out differently in each pass.
  [[nodiscard]] bool is_random() const;

  [[nodiscard]] PipelineSettings without(std::span<const std::string_view> removed) const;
  // Without filters, truncation, noise and sampling.
  [[nodiscard]] PipelineSettings for_translation() const;
};

}  // namespace onmt
