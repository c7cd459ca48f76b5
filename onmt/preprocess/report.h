#pragma once

#include <vector>

#include "data/vocabulary.h"
#include "onmt/preprocess/corpus.h"

// Tells the user what preprocessing has found in the data.
namespace onmt {

// Surveys the corpora, logs the findings as tables and warnings, and writes them to
// {save_data}.report.json. Then throws DataError if the transforms leave a corpus no pair.
void report_on_data(const DataOptions& data, const std::vector<Corpus>& corpora,
                    const Vocabularies& vocabularies);

// For a run that makes no report: logs only how many pairs are truncated, and writes nothing.
void report_on_truncation(const DataOptions& data, const std::vector<Corpus>& corpora,
                          const Vocabularies& vocabularies);

}  // namespace onmt
