#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/phrase_table.h"
#include "onmt/decode/beam_search.h"
#include "onmt/device/memory_budget.h"
#include "onmt/model/model.h"
#include "onmt/recipe/translate_options.h"
#include "transforms/pipeline.h"

namespace onmt {

struct TranslationTotals {
  std::uint64_t sentences = 0;  // Lines that were not blank.
  std::uint64_t source_tokens = 0;
  std::uint64_t unknown_source_tokens = 0;
  std::uint64_t target_tokens = 0;
  std::uint64_t reached_limit = 0;  // Sentences.
  double score = 0;
};

struct Translation {
  std::string text;
  Tokens tokens;
  double score = 0;
};

// Up to n_best, best first. None if the line does not fit in memory.
using Translations = std::vector<Translation>;

// Raw lines in, raw lines out.
class Translator {
 public:
  // The model, vocabularies and budget outlive this object.
  Translator(const Model& model, const Vocabularies& vocabularies, const PipelineSettings& pipeline,
             SearchOptions search, BatchLimit batch, const MemoryBudget& budget);

  // One result per line, in order. A line with no token gives an empty one, without the model. A
  // batch that runs out of memory is cut; a line that does so alone has no translation.
  std::vector<Translations> translate(const std::vector<std::string>& lines);

  // From now on an unknown word becomes the source token that it attends to, or the table's entry
  // for that.
  void replace_unknown_words(PhraseTable table) { replacements_ = std::move(table); }

  [[nodiscard]] Tokens source_tokens(std::string_view line) {
    return pipeline_.apply_to_source(line);
  }

  // The reference, scored by its log-probability. Nothing if a side is blank or the pair does not
  // fit.
  std::optional<Translation> score(std::string_view line, std::string_view reference);

  [[nodiscard]] const TranslationTotals& totals() const { return totals_; }

 private:
  struct Source {
    std::size_t line;  // In the call's lines.
    std::string_view text;
    std::vector<TokenId> ids;
  };

  // Nothing if there is no room to transform the line.
  std::optional<std::vector<TokenId>> encode(const std::string& line);
  [[nodiscard]] std::vector<Translations> search(std::span<const Source* const> sources);
  [[nodiscard]] Tokens spell(const Source& source, const Hypothesis& hypothesis);
  // The sources are sorted by length.
  void translate_batch(std::span<const Source* const> sources, std::vector<Translations>& results);

  const Model& model_;
  const Vocabularies& vocabularies_;
  const MemoryBudget& budget_;
  Pipeline pipeline_;
  std::uint64_t heap_per_line_byte_;
  SearchOptions search_;
  std::optional<PhraseTable> replacements_;
  BatchLimit batch_;
  std::size_t piece_tokens_ = SIZE_MAX;  // Of the sources; lowered by each piece that did not fit.
  TranslationTotals totals_;
};

}  // namespace onmt
