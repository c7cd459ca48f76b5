#pragma once

#include "data/batching.h"
#include "onmt/distill/distill_options.h"
#include "onmt/formats/checkpoint/model_file.h"

// Learns a model's shortlist from parallel text.
namespace onmt {

// The pairs are in the model's ids. It holds a few of them out, and logs how well the result covers
// those.
Shortlist learn_shortlist(EncodedPairs pairs, const ModelDescription& model,
                          const ShortlistSize& size, std::size_t threads);

// onmt-model shortlist. Throws UsageError, with nothing written, for inputs that it cannot use.
void write_shortlisted(const ShortlistOptions& options);

}  // namespace onmt
