#pragma once

#include "data/vocabulary.h"
#include "transforms/pipeline_settings.h"

// How a Marian model takes its text, in whichever format it comes.
namespace onmt {

// With the source's tokens like >>deu<< as its tags, which it lists in the log.
PipelineSettings marian_pipeline(BothSides<SharedSubwordModel> models, const Vocabulary& source);

}  // namespace onmt
