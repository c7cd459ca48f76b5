#pragma once

#include <optional>
#include <vector>

#include "data/vocabulary.h"
#include "onmt/preprocess/shards.h"

// Turns a recipe's text into what training reads: shards, a subword model, vocabularies and a
// report. Both onmt-preprocess and onmt-train do so.
namespace onmt {

// The subword models and vocabularies that turn text into ids. A checkpoint stores them.
struct Tokenization {
  BothSides<SharedSubwordModel> subword_models;
  Vocabularies vocabularies;
};

// Corpora whose pipelines are ready to run.
struct PreparedData {
  std::vector<Corpus> corpora;
  Tokenization tokenization;
};

// The whole command onmt-preprocess.
void run_preprocess(const PreprocessOptions& options);

// The command's main work. It makes whatever is missing, stale or to be overwritten, and reports on
// the data.
PreparedData preprocess(const DataOptions& data);

// Whether a new run has nothing to make.
bool is_preprocessed(const DataOptions& data);

// For a new run: makes whatever is missing or stale, and replaces no vocabulary or subword model.
PreparedData prepare_new_run(const DataOptions& data);
// The same with these subword models, in place of the recipe's.
PreparedData prepare_new_run(const DataOptions& data, const BothSides<SharedSubwordModel>& models);

// For a run that continues with the subword models and vocabularies of its checkpoint.
PreparedData prepare_resumed_run(const DataOptions& data, Tokenization tokenization,
                                 const CorpusApproval& approve);

// For ranks other than the first: opens what the first has just prepared, and writes nothing.
PreparedData open_prepared(const DataOptions& data, std::optional<Tokenization> tokenization);

}  // namespace onmt
