#pragma once

#include "onmt/formats/import/imported_model.h"

// The importer of OpenNMT-py 3's checkpoints.
namespace onmt {

// Reads a .pt file, whose weights may be in safetensors files beside it.
ImportedModel import_opennmt_py(const ImportOptions& given);

}  // namespace onmt
