#pragma once

#include "onmt/formats/import/imported_model.h"

// The importers of Hugging Face model families, each in the file of its name. The table in
// onmt/formats/importers.cpp chooses among them by the folder's model_type.
namespace onmt {

// OPUS-MT: a MarianMTModel and its tokenizer.
ImportedModel import_marian(const ImportOptions& options);

}  // namespace onmt
