#pragma once

#include <span>
#include <vector>

#include "onmt/documents/translator/segment_translator.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/inference/jobs/segment_options.h"

// What a client needs to put an engine behind a SentenceModel.
namespace onmt {

// The heap that a segment takes while it is translated.
std::uint64_t heap_for(const Segment& segment);

// The options for sentences with required text, given those for the others.
SearchOptions for_constraints(SearchOptions search);
// The user's choice, or else the heads that training has guided, if any.
std::optional<AlignmentOptions> heads_to_read(const SegmentOptions& options,
                                              const ModelDescription& model);
SegmentTranslator::Options translator_options(const SegmentOptions& options, const Marks& marks);

// The requests point to the options.
std::vector<Request> engine_requests(std::span<const SentenceRequest> requests,
                                     const SearchOptions& free, const SearchOptions& constrained);
// The translation of that rank, from 0, or else the last.
SentenceResult sentence_result(Response response, std::size_t rank = 0);

}  // namespace onmt
