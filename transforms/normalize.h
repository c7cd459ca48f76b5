#pragma once

#include <memory>

#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"

namespace onmt {

// `normalize`: Moses's rules for punctuation.
std::unique_ptr<Transform> make_normalize(const NormalizeSettings& settings);

}  // namespace onmt
