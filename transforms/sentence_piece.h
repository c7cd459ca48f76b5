#pragma once

#include <memory>

#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"

namespace onmt {

// `sentencepiece`: the pieces that SentencePiece's own tools give.
std::unique_ptr<Transform> make_sentence_piece(const PipelineSettings& settings);

}  // namespace onmt
