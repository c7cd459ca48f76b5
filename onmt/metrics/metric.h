#pragma once

#include <cstdint>

namespace onmt {

enum class Metric : std::uint8_t { perplexity, accuracy, bleu, chrf };

// sacreBLEU's 13a, zh, char and none.
enum class BleuTokenizer : std::uint8_t { v13a, zh, character, none };

}  // namespace onmt
