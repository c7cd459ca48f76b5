#include "onmt/decode/translator.h"

#include <algorithm>
#include <utility>

#include "onmt/decode/given_output.h"
#include "onmt/decode/model_decoder.h"
#include "onmt/device/out_of_memory.h"
#include "onmt/device/system_memory.h"
#include "onmt/log/units.h"

namespace onmt {

Translator::Translator(const Model& model, const Vocabularies& vocabularies,
                       const PipelineSettings& pipeline, SearchOptions search, BatchLimit batch,
                       const MemoryBudget& budget)
    : model_(model),
      vocabularies_(vocabularies),
      budget_(budget),
      pipeline_(pipeline),
      heap_per_line_byte_(transform_heap_bytes(pipeline, 1)),
      search_(std::move(search)),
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

Tokens Translator::spell(const Source& source, const Hypothesis& hypothesis) {
  const SpecialIds& specials = vocabularies_.target.specials();
  Tokens tokens = vocabularies_.target.decode(hypothesis.tokens);
  if (!replacements_ || std::ranges::count(hypothesis.tokens, specials.unknown) == 0) return tokens;
  const PhraseTable& table = *replacements_;
  const Tokens originals = source_tokens(source.text);
  const auto attended = attended_positions(model_, source.ids, hypothesis.tokens, specials);
  Tokens spelled;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const std::string& original = originals[attended[index]];
    const auto entry = table.find(original);
    if (hypothesis.tokens[index] != specials.unknown) {
      spelled.push_back(tokens[index]);
    } else if (entry == table.end()) {
      spelled.push_back(original);
    } else {
      spelled.insert(spelled.end(), entry->second.begin(), entry->second.end());
    }
  }
  return spelled;
}

std::optional<Translation> Translator::score(std::string_view line, std::string_view reference) {
  const std::uint64_t heap = (line.size() + reference.size()) * heap_per_line_byte_;
  TokenPair pair;
  if (budget_.left_beside(resident_other_bytes() + heap) == 0 ||
      !pipeline_.apply({.source = line, .target = reference}, pair).empty())
    return std::nullopt;
  Translation gold{.text = std::string(reference), .tokens = pair.target};
  const bool fits = fits_in_memory([&] {
    gold.score =
        score_output(model_, vocabularies_.source.encode(pair.source),
                     vocabularies_.target.encode(pair.target), vocabularies_.target.specials());
  });
  return fits ? std::optional(gold) : std::nullopt;
}

std::vector<Translations> Translator::search(std::span<const Source* const> sources) {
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
  const auto hypotheses = [&] {
    ModelDecoder decoder(model_, sequences);
    return beam_search(decoder, lengths, vocabularies_.target.specials(), search_);
  }();
  std::vector<Translations> results(sources.size());
  for (std::size_t index = 0; index < sources.size(); ++index) {
    for (const Hypothesis& hypothesis : hypotheses[index]) {
      const Tokens tokens = spell(*sources[index], hypothesis);
      results[index].push_back(
          {.text = pipeline_.restore(tokens), .tokens = tokens, .score = hypothesis.score});
    }
  }
  // Only now that nothing can run out of memory.
  for (const std::vector<Hypothesis>& found : hypotheses) {
    ++totals_.sentences;
    totals_.target_tokens += found[0].tokens.size();
    totals_.reached_limit += found[0].reached_limit ? 1U : 0U;
    totals_.score += found[0].score;
  }
  return results;
}

void Translator::translate_batch(std::span<const Source* const> sources,
                                 std::vector<Translations>& results) {
  while (!sources.empty()) {
    const std::size_t longest = sources.back()->ids.size();
    const std::size_t count = std::clamp<std::size_t>(piece_tokens_ / longest, 1, sources.size());
    std::vector<Translations> found;
    if (!fits_in_memory([&] { found = search(sources.first(count)); }) && count > 1) {
      piece_tokens_ = count / 2 * longest;
      continue;
    }
    for (std::size_t index = 0; index < found.size(); ++index)
      results[sources[index]->line] = std::move(found[index]);
    sources = sources.subspan(count);
  }
}

std::vector<Translations> Translator::translate(const std::vector<std::string>& lines) {
  std::vector<Translations> results(lines.size());
  std::vector<Source> sources;
  std::vector<std::size_t> lengths;
  for (std::size_t line = 0; line < lines.size(); ++line) {
    auto ids = encode(lines[line]);
    if (ids && ids->empty()) results[line].resize(search_.n_best);
    if (!ids || ids->empty()) continue;
    lengths.push_back(ids->size());
    sources.push_back({.line = line, .text = lines[line], .ids = std::move(*ids)});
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
