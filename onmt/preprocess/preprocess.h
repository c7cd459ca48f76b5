#pragma once

#include <optional>
#include <vector>

#include "data/vocabulary.h"
#include "onmt/preprocess/shards.h"

namespace onmt {

// What, beside the shards, turns text into ids.
struct Tokenization {
  BothSides<SharedSubwordModel> subword_models;
  Vocabularies vocabularies;
};

// Corpora whose pipelines are ready to run.
struct PreparedData {
  std::vector<Corpus> corpora;
  Tokenization tokenization;
};

// onmt-preprocess.
void run_preprocess(const PreprocessOptions& options);

// Its work: makes whatever is missing, stale or to be overwritten, and reports on the data.
PreparedData preprocess(const DataOptions& data);

// For a new run: makes whatever is missing or stale, and replaces no vocabulary or subword model.
PreparedData prepare_new_run(const DataOptions& data);
// The same with these subword models, in place of the recipe's.
PreparedData prepare_new_run(const DataOptions& data, const BothSides<SharedSubwordModel>& models);

// For a run that continues with its checkpoint's coding.
PreparedData prepare_resumed_run(const DataOptions& data, Tokenization tokenization,
                                 const CorpusApproval& approve);

// Opens what one of those two has just prepared in another process, and writes nothing.
PreparedData open_prepared(const DataOptions& data, std::optional<Tokenization> tokenization);

}  // namespace onmt
