#pragma once

#include <vector>

#include "onmt/preprocess/options/data_options.h"
#include "data/options/settings.h"
#include "onmt/preprocess/options/transform_options.h"

namespace onmt {

// `data` has its corpora, and `tags` are their prefix and suffix tokens.
VocabularyOptions vocabulary_options(const Settings& settings, const DataOptions& data,
                                     const Tokens& tags);

// The target's keys that share_vocab overrules. One that repeats the source's value is not.
IdleOptions overruled_target_options(const Settings& settings, const VocabularyOptions& vocabulary);

}  // namespace onmt
