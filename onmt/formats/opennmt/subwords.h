#pragma once

#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/import_options.h"
#include "onmt/formats/opennmt/run_options.h"

namespace onmt {

// Loads the files that the overrides name, or else those of training: from where they were, seen
// from the working directory or a folder above the checkpoint, or from beside it. Adds them to
// `inputs`. Throws UsageError for one that is missing, and for an override of none.
BothSides<SharedSubwordModel> find_subword_models(const BothSides<SubwordFile>& trained,
                                                  const ImportOverrides& overrides,
                                                  const Path& checkpoint,
                                                  std::vector<Path>& inputs);

// A checkpoint has no digest of its subword models, so only the vocabulary can tell a wrong one.
void warn_of_other_subwords(const ModelDescription& description);

}  // namespace onmt
