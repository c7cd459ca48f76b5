#pragma once

#include "onmt/formats/imported_model.h"
#include "onmt/formats/import_options.h"

namespace onmt {

// From a .pt file of OpenNMT-py 3, whose weights may be in safetensors files beside it.
ImportedModel import_opennmt_py(const Path& path, const ImportOverrides& overrides);

}  // namespace onmt
