#pragma once

#include <memory>

#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"

namespace onmt {

// `tokenize`: SentencePiece with two additions. Tags at either end of a line stay whole, and with
// byte fallback a literal U+2581, which SentencePiece would take for a space, survives.
std::unique_ptr<Transform> make_tokenize(const PipelineSettings& settings);

}  // namespace onmt
