#pragma once

#include "onmt/formats/import/imported_model.h"

// Chooses the importer for another toolkit's model, from a table.
namespace onmt {

// Throws UsageError for a model that no importer knows, is damaged, or that this release cannot
// run.
ImportedModel read_foreign_model(ImportOptions options);

}  // namespace onmt
