#pragma once

#include "onmt/model/model.h"
#include "onmt/train/learning_options.h"

namespace onmt {

// Replaces a side's embeddings by the vectors of its file, and by zeros for the tokens that it
// lacks. Throws UsageError if a file is malformed, has another width, or has none of the tokens.
void load_embeddings(const PretrainedEmbeddings& embeddings, const Vocabularies& vocabularies,
                     const Model& model);

}  // namespace onmt
