#pragma once

#include <memory>
#include <string_view>

#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"

namespace onmt {

// `marian`: SentencePiece as OPUS-MT models use it. A language tag at the start stays one token.
std::unique_ptr<Transform> make_marian(const PipelineSettings& settings);

// The start of the text up to the end of a tag such as >>deu<<; empty if it starts with none.
std::string_view leading_language_tag(std::string_view text);

}  // namespace onmt
