#pragma once

#include "onmt/formats/import/imported_model.h"

// Imports a Transformer in the Marian toolkit's own format: a .npz file and its vocabularies.
namespace onmt {

// Whether it is such a file, or a folder whose decoder.yml names one.
bool is_marian_model(const Path& path);

ImportedModel import_marian_npz(const ImportOptions& options);

}  // namespace onmt
