#pragma once

#include "onmt/preprocess/options/data_options.h"
#include "data/options/settings.h"

// The two commands of OpenNMT-py 1: files named by flags, then shards named by their prefix.
namespace onmt {

// From train_src and its siblings. Sets the style, the corpora and for_manifest.
void read_flag_corpora(const Settings& settings, DataOptions& data);

// From the manifest that `data` names, whose options join the settings. Sets the style, save_data,
// and the corpora that data_ids selects.
void read_prefix_corpora(Settings& settings, DataOptions& data);

}  // namespace onmt
