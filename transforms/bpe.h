#pragma once

#include <memory>

#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"

namespace onmt {

// `bpe`: the pieces that subword-nmt gives. All but a word's last end in @@.
std::unique_ptr<Transform> make_bpe(const PipelineSettings& settings);

}  // namespace onmt
