#pragma once

#include <string>
#include <string_view>

#include "onmt/metrics/metric.h"

namespace onmt {

// As sacreBLEU spells it.
std::string_view bleu_tokenizer_name(BleuTokenizer tokenizer);

// The tokens that sacreBLEU 2.6 counts, with one space between them and no other whitespace.
// Whitespace is what Python's str.split takes for it.
std::string bleu_tokens(std::string_view text, BleuTokenizer tokenizer);

}  // namespace onmt
