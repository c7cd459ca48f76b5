#pragma once

#include "onmt/formats/huggingface/marian_config.h"

namespace onmt {

// A vocab.json, for an embedding table of that many rows. The padding token gets our name for it,
// <blank>. `config` gives the ids of the specials, and is null for a list that only the source has.
Vocabulary read_marian_vocabulary(const Path& path, std::int64_t rows, const MarianConfig* config);

// Its tokens like >>deu<<, sorted.
Tokens language_tags(const Vocabulary& vocabulary);

}  // namespace onmt
