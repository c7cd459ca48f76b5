#pragma once

#include <string_view>
#include <vector>

#include "onmt/options/recipe.h"
#include "onmt/preprocess/options/data_options.h"
#include "onmt/preprocess/options/transform_options.h"

// The steps of data_options(), each of which fills a part of DataOptions. Only this folder uses
// them. They throw UsageError for options that cannot work.
namespace onmt {

// corpus_options.cpp

// The top-level options that say how every corpus is read.
std::vector<OptionSpec> shared_corpus_rows();

// A corpus with those options and its pipeline, however the recipe has named it. A path of - is
// standard input. A corpus that is known only by its shards has no paths.
CorpusOptions corpus_of_files(std::string_view name, const Words& paths, const Settings& settings);

// Sets the style, corpora, save_data and valid_split: from a recipe's `data`, from train_src and
// its siblings, or from the manifest that `data` names.
void read_corpora(Recipe& recipe, DataOptions& data);

// flag_style_options.cpp

// Reads train_src and its siblings. Sets the style, the corpora and for_manifest.
void read_flag_corpora(const Recipe& recipe, DataOptions& data);

// Reads the manifest that `data` names, and adds its options to the recipe. Sets the style,
// save_data, and the corpora that data_ids selects.
void read_prefix_corpora(Recipe& recipe, DataOptions& data);

// vocabulary_options.cpp

// `data` must have its corpora, and `tags` are their prefix and suffix tokens.
VocabularyOptions vocabulary_options(const Settings& settings, const DataOptions& data,
                                     const Tokens& tags);

// The target's keys that share_vocab overrules, leaving out those that repeat the source's value.
IdleOptions overruled_target_options(const Settings& settings, const VocabularyOptions& vocabulary);

}  // namespace onmt
