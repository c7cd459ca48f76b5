#pragma once

#include <string_view>

#include "onmt/preprocess/options/data_options.h"
#include "data/options/settings.h"

namespace onmt {

// With the options that hold however a corpus was named. A path of - is standard input; a corpus
// that is known only by its shards has no paths.
CorpusOptions corpus_of_files(std::string_view name, const Words& paths, const Settings& settings);

}  // namespace onmt
