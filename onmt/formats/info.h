#pragma once

#include "data/base/file.h"

namespace onmt {

// onmt-model info: prints what a checkpoint holds as JSON, without reading its weights.
void print_model_info(const Path& model);

}  // namespace onmt
