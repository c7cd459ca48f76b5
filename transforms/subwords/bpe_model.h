#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "data/base/random.h"
#include "transforms/subwords/subword_model.h"

// Byte-pair encoding by a file of merges. Sampling from SentencePiece's BPE models merges
// symbols with the same code.

namespace onmt {

inline constexpr std::string_view kBpeContinues = "@@";
inline constexpr std::string_view kBpeWordEnd = "</w>";

// The OpenNMT Tokenizer writes a space within a token as U+FF05 and four hexadecimal digits.
inline constexpr std::string_view kEscapeMark = "\uFF05";
inline constexpr std::size_t kEscapeDigits = 4;

struct Dropout {
  double probability = 0;
  Random* random = nullptr;  // Null drops nothing.
};

enum class MergeStyle : std::uint8_t {
  // Each round makes the best merge wherever it can. A dropped merge gets a new chance next round.
  subword_nmt,
  // Makes one merge at a time, and never tries a dropped merge again.
  sentencepiece,
};

// The rank of merging two neighbours, lowest first; nothing if they do not merge.
using MergeRank = std::function<std::optional<double>(std::string_view, std::string_view)>;

// Merges neighbours until no pair has a rank. The symbols must lie end to end in one string, and
// so do those returned. It takes O(n log n) time.
std::vector<std::string_view> merge_symbols(std::vector<std::string_view> symbols,
                                            const MergeRank& rank, MergeStyle style,
                                            Dropout dropout);

// The symbols that merging starts from, as views of the word. SplitOptions explains the flag.
std::vector<std::string_view> unmerged_symbols(std::string_view word, bool follows_tokenizer);

// A list of merges, as subword-nmt, fastBPE and the OpenNMT Tokenizer write it.
class BpeModel final : public SubwordModel {
 public:
  struct SplitOptions {
    Dropout dropout;
    // Splits as the OpenNMT Tokenizer does: combining marks stay with their character, an escape
    // stays whole, and a merge is known by its result, not by its two parts.
    bool follows_tokenizer = false;
    // Spells a piece as restriction() would list it, given whether it is first and last in a word.
    std::function<std::string(std::string_view, bool, bool)> spell;
  };

  // `text` has LF line ends. Throws DataError, naming `origin` and the line, for a bad merge.
  BpeModel(std::string text, std::string_view origin, Tokens restriction);

  [[nodiscard]] SubwordType type() const override { return SubwordType::bpe; }
  [[nodiscard]] Tokens pieces() const override;

  // Returns the pieces as views of the word, which must not be empty.
  [[nodiscard]] std::vector<std::string_view> split(std::string_view word,
                                                    const SplitOptions& options) const;

 private:
  using Merge = std::pair<std::string_view, std::string_view>;  // Views of bytes().

  // Returns false for a line that is no merge.
  bool add_merge(std::string_view line);
  // Undoes merges until each piece is allowed or is a single symbol.
  [[nodiscard]] std::vector<std::string_view> restrict(std::vector<std::string_view> pieces,
                                                       std::string_view word,
                                                       const SplitOptions& options) const;

  std::vector<Merge> merges_;
  absl::flat_hash_map<Merge, std::size_t> ranks_;  // Indices into merges_.
  absl::flat_hash_map<std::string, std::size_t> ranks_by_result_;
  absl::flat_hash_set<std::string_view> allowed_;
  bool attaches_word_end_ = false;  // From version 0.2, </w> is part of the last character.
};

}  // namespace onmt
