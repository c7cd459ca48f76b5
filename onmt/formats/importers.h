#pragma once

#include "onmt/formats/import/imported_model.h"

// Chooses the importer for another toolkit's model, and keeps the cache of converted models. Both
// throw UsageError for a model that no importer knows, is damaged, or that this release cannot run.
namespace onmt {

// An hf: name is downloaded first.
ImportedModel read_foreign_model(ImportOptions options);

// Returns the model's checkpoint in the cache, and writes that unless it is there and up to date.
// With `accepts_outline`, it downloads no weights, and returns an outline if they are missing.
Path convert_into_cache(const Path& model, bool accepts_outline);

}  // namespace onmt
