#pragma once

#include "onmt/distill/distill_options.h"
#include "onmt/options/recipe.h"
#include "onmt/train/options/train_options.h"

// The end of a student's run.
namespace onmt {

// Writes the run's best checkpoint as {save_model}.int8.safetensors: in int8, with a shortlist from
// the training corpora, and with greedy search in int8 as its defaults. If the run has a validation
// corpus, it then logs a table of the quality, size and speed of the student and of any teacher.
// The run's model has been freed, and `recipe` is the one that the user gave. It throws Interrupted
// after a stop signal.
void release_student(const TrainOptions& run, const Recipe& recipe, const DistillOptions& options);

}  // namespace onmt
