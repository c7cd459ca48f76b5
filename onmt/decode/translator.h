#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "onmt/model/transformer.h"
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

// Raw lines in, raw lines out.
class Translator {
 public:
  // The model and vocabularies outlive this object.
  Translator(const Transformer& model, const Vocabularies& vocabularies,
             const PipelineSettings& pipeline, const SearchOptions& search, BatchLimit batch);

  // One result per line, in order. A line with no token gives an empty one, without the model.
  std::vector<std::string> translate(const std::vector<std::string>& lines);

  [[nodiscard]] const TranslationTotals& totals() const { return totals_; }

 private:
  const Transformer& model_;
  const Vocabularies& vocabularies_;
  Pipeline pipeline_;
  SearchOptions search_;
  BatchLimit batch_;
  TranslationTotals totals_;
};

}  // namespace onmt
