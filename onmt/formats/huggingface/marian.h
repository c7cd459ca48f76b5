#pragma once

#include "onmt/formats/imported_model.h"

namespace onmt {

// From a folder as Transformers saves a MarianMTModel and its tokenizer.
ImportedModel import_marian(const Path& folder);

}  // namespace onmt
