#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/vocabulary.h"

// A lexical shortlist: the few target tokens that a sentence's translation is chosen from.
namespace onmt {

// A sentence allows the common tokens, and the candidates of each of its source tokens. It never
// changes, so threads may share it.
class Shortlist {
 public:
  // `candidates` has a list for each source token. Repeats, and candidates that are common, are
  // left out.
  Shortlist(std::vector<TokenId> common, const std::vector<std::vector<TokenId>>& candidates);

  // The form in a checkpoint; see docs/checkpoint-format.md.
  [[nodiscard]] std::string bytes() const;
  // Nothing unless the bytes are a shortlist for these vocabularies.
  static std::optional<Shortlist> from_bytes(std::string_view bytes,
                                             const Vocabularies& vocabularies);

  // Each of these three lists rises.
  [[nodiscard]] std::span<const TokenId> common() const { return common_; }
  [[nodiscard]] std::span<const TokenId> candidates_of(TokenId source) const;
  // What a sentence allows beside the common tokens, if it must also allow those in `required`.
  [[nodiscard]] std::vector<TokenId> own_tokens(std::span<const TokenId> source,
                                                std::vector<TokenId> required = {}) const;
  // A bound on the size of that list, without required tokens.
  [[nodiscard]] std::size_t most_candidates(std::span<const TokenId> source) const;

 private:
  void remove_common(std::vector<TokenId>& tokens) const;

  std::vector<TokenId> common_;
  std::vector<TokenId> candidates_;
  std::vector<std::size_t> starts_{0};  // Of each source token's candidates, and then their end.
};

}  // namespace onmt
