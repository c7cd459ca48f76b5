#include "onmt/inference/jobs/segment_setup.h"

#include <algorithm>

#include "data/base/checksum.h"
#include "data/input/languages.h"
#include "data/input/line_reader.h"

namespace onmt {

std::uint64_t heap_for(const Segment& segment) {
  // For a segment's words, their translations and the attention between them, and for its structs.
  constexpr std::uint64_t kHeapPerSegmentByte = 400;
  constexpr std::uint64_t kHeapPerSegment = 2048;
  return kHeapPerSegment + (bytes_of(segment) * kHeapPerSegmentByte);
}

// A beam needs room for hypotheses at several stages of meeting the constraints.
SearchOptions for_constraints(SearchOptions search) {
  search.beam_size = std::clamp<std::size_t>(search.sampling ? 0 : search.beam_size, 4, 64);
  search.sampling.reset();
  search.mbr = MbrUtility::none;
  return search;
}

std::optional<AlignmentOptions> heads_to_read(const SegmentOptions& options,
                                              const ModelDescription& model) {
  const auto& guided = model.guided_attention;
  if (options.alignment || !guided) return options.alignment;
  return AlignmentOptions{.layer = guided->layer, .heads = guided->heads};
}

SegmentTranslator::Options translator_options(const SegmentOptions& options, const Marks& marks) {
  const std::string& language = options.languages.source;
  return {.language = is_known_language(language) ? language : "",
          .splits_sentences = options.splits_sentences,
          .marks = TermMarks::of(marks),
          .may_inflect = !options.requires_exact_terms};
}

std::vector<Request> engine_requests(std::span<const SentenceRequest> requests,
                                     const SearchOptions& free, const SearchOptions& constrained) {
  std::vector<Request> lines;
  lines.reserve(requests.size());
  for (const auto& [text, required] : requests) {
    std::string storage;
    lines.push_back({.number = checksum(text),
                     .text = std::string(tidy_text(text, storage)),
                     .search = required.empty() ? &free : &constrained,
                     .required = required});
  }
  return lines;
}

SentenceResult sentence_result(Response response, std::size_t rank) {
  if (response.has_failed()) return {};
  Translation& chosen = response.translations[std::min(rank, response.translations.size() - 1)];
  return {
      .text = std::move(chosen.text), .reached_limit = chosen.reached_limit, .score = chosen.score};
}

}  // namespace onmt
