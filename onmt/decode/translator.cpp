#include "onmt/decode/translator.h"

#include <algorithm>
#include <utility>

#include "onmt/decode/model_decoder.h"
#include "onmt/device/out_of_memory.h"
#include "onmt/device/system_memory.h"
#include "onmt/log/units.h"

namespace onmt {

Translator::Translator(const Model& model, const Vocabularies& vocabularies,
                       const PipelineSettings& pipeline, const SearchOptions& search,
                       BatchLimit batch, const MemoryBudget& budget)
    : model_(model),
      vocabularies_(vocabularies),
      budget_(budget),
      pipeline_(pipeline),
      heap_per_line_byte_(transform_heap_bytes(pipeline, 1)),
      search_(search),
      batch_(batch) {}

std::optional<std::vector<TokenId>> Translator::encode(const std::string& line) {
  const std::uint64_t heap = line.size() * heap_per_line_byte_;
  const bool is_long = heap > 4 * kMebibyte;
  if (is_long) {
    const std::uint64_t other = resident_other_bytes() + heap;
    if (budget_.left_beside(other) == 0) return std::nullopt;
    budget_.reserve(other);
  }
  auto ids = vocabularies_.source.encode(pipeline_.apply_to_source(line));
  if (is_long) trim_heap();
  totals_.source_tokens += ids.size();
  totals_.unknown_source_tokens +=
      static_cast<std::uint64_t>(std::ranges::count(ids, vocabularies_.source.specials().unknown));
  return ids;
}

std::vector<Hypothesis> Translator::search(std::span<const Source* const> sources) const {
  Sequences sequences;
  std::vector<std::size_t> lengths;
  std::uint64_t live_tokens = 0;  // At most, in the hypotheses of two steps.
  for (const Source* source : sources) {
    sequences.add(source->ids);
    lengths.push_back(source->ids.size());
    live_tokens += 4 * search_.beam_size * (length_limit(search_, lengths.back()) + 32);
  }
  budget_.reserve(resident_other_bytes() + compute_overhead_bytes() +
                  (live_tokens * sizeof(TokenId)));
  ModelDecoder decoder(model_, sequences);
  return beam_search(decoder, lengths, vocabularies_.target.specials(), search_);
}

void Translator::translate_batch(std::span<const Source* const> sources,
                                 std::vector<std::optional<std::string>>& results) {
  while (!sources.empty()) {
    const std::size_t longest = sources.back()->ids.size();
    const std::size_t count = std::clamp<std::size_t>(piece_tokens_ / longest, 1, sources.size());
    std::vector<Hypothesis> hypotheses;
    if (!fits_in_memory([&] { hypotheses = search(sources.first(count)); }) && count > 1) {
      piece_tokens_ = count / 2 * longest;
      continue;
    }
    for (std::size_t index = 0; index < hypotheses.size(); ++index) {
      const Hypothesis& best = hypotheses[index];
      ++totals_.sentences;
      totals_.target_tokens += best.tokens.size();
      totals_.reached_limit += best.reached_limit ? 1 : 0;
      totals_.score += best.score;
      results[sources[index]->line] = pipeline_.restore(vocabularies_.target.decode(best.tokens));
    }
    sources = sources.subspan(count);
  }
}

std::vector<std::optional<std::string>> Translator::translate(
    const std::vector<std::string>& lines) {
  std::vector<std::optional<std::string>> results(lines.size());
  std::vector<Source> sources;
  std::vector<std::size_t> lengths;
  for (std::size_t line = 0; line < lines.size(); ++line) {
    auto ids = encode(lines[line]);
    if (ids && ids->empty()) results[line] = "";
    if (!ids || ids->empty()) continue;
    lengths.push_back(ids->size());
    sources.push_back({.line = line, .ids = std::move(*ids)});
  }
  for (const auto& members : plan_batches(lengths, batch_, std::nullopt)) {
    std::vector<const Source*> batch;
    batch.reserve(members.size());
    for (const std::uint32_t member : members) batch.push_back(&sources[member]);
    translate_batch(batch, results);
  }
  return results;
}

}  // namespace onmt
