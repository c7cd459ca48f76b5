#pragma once

#include <memory>

#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"

namespace onmt {

// `onmt_tokenize`: the tokens that the OpenNMT Tokenizer gives.
std::unique_ptr<Transform> make_onmt_tokenize(const PipelineSettings& settings);

}  // namespace onmt
