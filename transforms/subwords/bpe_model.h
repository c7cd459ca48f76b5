#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "transforms/subwords/merging.h"
#include "transforms/subwords/subword_model.h"

namespace onmt {

inline constexpr std::string_view kBpeContinues = "@@";
inline constexpr std::string_view kBpeWordEnd = "</w>";

// What merging starts from, as views of the word. See SplitOptions for `follows_tokenizer`.
std::vector<std::string_view> unmerged_symbols(std::string_view word, bool follows_tokenizer);

// A list of merges, as subword-nmt, fastBPE and the OpenNMT Tokenizer write it.
class BpeModel final : public SubwordModel {
 public:
  struct SplitOptions {
    Dropout dropout;
    // As the OpenNMT Tokenizer: combining marks stay with their character, an escaped character
    // stays whole, and a merge is known by its result, not by its two parts.
    bool follows_tokenizer = false;
    // How the restriction would list a piece, given whether it is its word's first and last.
    std::function<std::string(std::string_view, bool, bool)> spell;
  };

  // `text` has LF line ends. Throws DataError with `origin` and the line.
  BpeModel(std::string text, std::string_view origin, Tokens restriction);

  [[nodiscard]] SubwordType type() const override { return SubwordType::bpe; }
  [[nodiscard]] Tokens pieces() const override;

  // Views of the word, which is not empty.
  [[nodiscard]] std::vector<std::string_view> split(std::string_view word,
                                                    const SplitOptions& options) const;

 private:
  using Merge = std::pair<std::string_view, std::string_view>;  // Views of bytes().

  // Returns false for a line that is no merge.
  bool add_merge(std::string_view line);
  [[nodiscard]] std::vector<std::string_view> restrict(std::vector<std::string_view> pieces,
                                                       std::string_view word,
                                                       const SplitOptions& options) const;

  std::vector<Merge> merges_;
  absl::flat_hash_map<Merge, std::size_t> ranks_;  // Indices into merges_.
  absl::flat_hash_map<std::string, std::size_t> ranks_by_result_;
  absl::flat_hash_set<std::string_view> allowed_;
  bool attaches_word_end_ = false;  // To the last character, from version 0.2.
};

}  // namespace onmt
