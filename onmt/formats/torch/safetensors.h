#pragma once

#include "onmt/formats/torch/stored_tensor.h"

namespace onmt {

// The tensors of any program's safetensors file. Throws DataError if it is damaged.
StoredTensors read_safetensors(const Path& path);

}  // namespace onmt
