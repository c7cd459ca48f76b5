#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "onmt/distill/distill_options.h"
#include "onmt/distill/translation_job.h"
#include "onmt/options/recipe.h"
#include "onmt/preprocess/corpus.h"

// Sequence-level distillation (Kim and Rush, 2016): a teacher translates the training sources, and
// its translations take the place of the targets. From there on it is an ordinary run.
namespace onmt {

// The recipe as with_teacher_translations will return it, but for the names of its files. It
// touches none, so a wrong option can be found before hours of translation.
Recipe as_if_translated(const Recipe& recipe, const DistillOptions& options);

// Has the teacher translate what it has not yet, into the folder {save_data}.teacher. Returns the
// recipe with those files as its corpora, and without a teacher. Ranks take turns, so one does the
// work. A dry run translates nothing, and keeps the recipe's own targets. It throws Interrupted as
// run_program does.
Recipe with_teacher_translations(const Recipe& recipe, const DistillOptions& options,
                                 const std::function<bool()>& is_overdue);

// The job in which the teacher translates a corpus's sources from that file. `corpus` is the
// recipe's settings with the corpus's own.
TranslationJob teacher_job(const DistillOptions& options, const Settings& corpus,
                           const Path& source);

// Adds the corpus's languages, those of its tags that its transforms add and the job's model knows,
// and the options that say where to compute, unless the job has its own. Of memory_limit, it leaves
// out what this process holds meanwhile.
void add_corpus_options(const Settings& corpus, TranslationJob& job);

// How much this process may still grow, if memory_limit is set and is not a GPU's.
std::optional<std::uint64_t> room_within_limit(const Settings& recipe);

// Writes one side of a corpus, a line for each pair.
void write_corpus_side(const Corpus& corpus, Side side, const Path& path);

}  // namespace onmt
