#include "onmt/decode/translator.h"

#include <algorithm>
#include <utility>

#include "onmt/decode/cached_decoder.h"

namespace onmt {

Translator::Translator(const Transformer& model, const Vocabularies& vocabularies,
                       const PipelineSettings& pipeline, const SearchOptions& search,
                       BatchLimit batch)
    : model_(model),
      vocabularies_(vocabularies),
      pipeline_(pipeline),
      search_(search),
      batch_(batch) {}

std::vector<std::string> Translator::translate(const std::vector<std::string>& lines) {
  std::vector<std::vector<TokenId>> sources;
  std::vector<std::size_t> lengths;
  std::vector<std::size_t> line_of_source;
  for (std::size_t line = 0; line < lines.size(); ++line) {
    auto ids = vocabularies_.source.encode(pipeline_.apply_to_source(lines[line]));
    if (ids.empty()) continue;
    ++totals_.sentences;
    totals_.source_tokens += ids.size();
    totals_.unknown_source_tokens += static_cast<std::uint64_t>(
        std::ranges::count(ids, vocabularies_.source.specials().unknown));
    lengths.push_back(ids.size());
    line_of_source.push_back(line);
    sources.push_back(std::move(ids));
  }

  std::vector<std::string> results(lines.size());
  for (const auto& batch : plan_batches(lengths, batch_, std::nullopt)) {
    Sequences source;
    std::vector<std::size_t> batch_lengths;
    for (const std::uint32_t member : batch) {
      source.add(sources[member]);
      batch_lengths.push_back(lengths[member]);
    }
    CachedDecoder decoder(model_, source);
    const auto hypotheses =
        beam_search(decoder, batch_lengths, vocabularies_.target.specials(), search_);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const Hypothesis& best = hypotheses[index];
      totals_.target_tokens += best.tokens.size();
      totals_.reached_limit += best.reached_limit ? 1 : 0;
      totals_.score += best.score;
      results[line_of_source[batch[index]]] =
          pipeline_.restore(vocabularies_.target.decode(best.tokens));
    }
  }
  return results;
}

}  // namespace onmt
