#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "data/options/option.h"

// The metrics that can judge a model, and the ways in which BLEU cuts text into tokens.
namespace onmt {

enum class Metric : std::uint8_t { perplexity, accuracy, bleu, chrf };
template <>
inline constexpr std::string_view kNames<Metric> = "ppl accuracy BLEU chrF";

// sacreBLEU's tokenizers, under its names.
enum class BleuTokenizer : std::uint8_t { v13a, zh, character, none };
template <>
inline constexpr std::string_view kNames<BleuTokenizer> = "13a zh char none";

// The option bleu_tokenizer, which both training and scoring have.
OptionSpec bleu_tokenizer_option();

// The tokens that sacreBLEU 2.6 counts, with one space between them and no other whitespace.
// Whitespace is whatever Python's str.split splits at.
std::string bleu_tokens(std::string_view text, BleuTokenizer tokenizer);

}  // namespace onmt
