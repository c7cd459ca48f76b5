#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "data/options/option.h"

// The metrics that can judge a model, and the ways in which they cut text into tokens.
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

// Whether Python's str.split splits at this character. That is whitespace for all metrics.
bool is_python_whitespace(std::int32_t code);

// The tokens that sacreBLEU 2.6 counts, with one space between them and no other whitespace.
std::string bleu_tokens(std::string_view text, BleuTokenizer tokenizer);

// The words that chrF++ counts, from words with one space between them and in the same form. One
// ASCII punctuation mark is parted from a word's end, or if there is none, from its start.
std::string chrf_words(std::string_view words);

// By Unicode's rules for no language in particular.
std::string metric_lower_case(std::string_view text);

}  // namespace onmt
