#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "transforms/base/transform.h"
#include "transforms/terms/phrase_index.h"

// `terminology` puts the translation of some source terms beside them in training, so that the
// model learns to use it. A translator does the same with a glossary, by TermIndex and TermMarks.

namespace onmt {

inline constexpr std::string_view kTerminology = "terminology";

struct TermMatch {
  std::size_t begin = 0;  // In bytes.
  std::size_t end = 0;
  std::size_t term = 0;   // The index of the pair.
  bool is_exact = false;  // It did not take the ending rule. Case does not count.

  bool operator==(const TermMatch&) const = default;
};

// Finds a glossary's source terms in text, by the rules of transforms/terms/phrase_index.h. Threads
// may share it.
class TermIndex {
 public:
  // Each pair is a source term and its translation. It keeps no reference to them. A source term
  // without a word is never found.
  explicit TermIndex(const std::vector<std::pair<std::string, std::string>>& terms);

  // The longest matches that do not overlap, from left to right. Of equally long ones it takes the
  // one with the fewest changed letters. Of source terms that differ at most in case it takes the
  // first that has the text's capitals, or else the first.
  [[nodiscard]] std::vector<TermMatch> find(std::string_view text) const;

  [[nodiscard]] std::uint64_t heap_bytes() const;

 private:
  PhraseIndex phrases_;
  std::vector<std::size_t> first_terms_;  // By phrase id.
  // The first term for a phrase id and its capitals.
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint64_t>, std::size_t> cased_terms_;
};

// How a model is told a term's translation.
struct TermMarks {
  std::string source_start;
  std::string target_start;
  std::string target_end;
  bool lowers_target = false;

  // Takes PipelineSettings::marks. Returns nothing unless the model was trained with terminology.
  static std::optional<TermMarks> of(const Marks& marks);

  // The text that replaces the source term in the model's input. `source_term` is spelled as the
  // sentence has it, and `target_term` as the glossary does.
  [[nodiscard]] std::string annotate(std::string_view source_term,
                                     std::string_view target_term) const;
};

TransformDescriptor terminology_transform();

}  // namespace onmt
