#pragma once

#include <memory>

#include "transforms/transform.h"

namespace onmt {

// `uppercase`: writes that share of the training pairs in capitals without accents, but not `tags`.
std::unique_ptr<Transform> make_uppercase(double share, Tokens tags);

}  // namespace onmt
