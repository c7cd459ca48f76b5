#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "transforms/subwords/json_steps.h"
#include "transforms/subwords/subword_model.h"
#include "transforms/subwords/word_cache.h"

// Hugging Face's tokenizer.json with a unigram or BPE model. It gives the tokens of that library,
// except that text which spells a special token stays text. The file's post_processor is not used;
// the transform adds the tokens around a sentence.
namespace onmt {

class JsonTokenizer final : public SubwordModel {
 public:
  static constexpr std::int32_t kUnknown = -1;

  struct AddedToken {
    std::string text;
    std::int32_t id = 0;
    bool strips_left = false;  // It takes the white space on that side with it.
    bool strips_right = false;
    bool is_normalized = false;  // It is looked for after the normalizer has run.
  };

  // Throws DataError, naming `origin`, for a damaged file or a component that is not implemented.
  JsonTokenizer(std::string bytes, std::string_view origin);

  [[nodiscard]] SubwordType type() const override { return SubwordType::huggingface; }
  [[nodiscard]] Tokens pieces() const override;

  [[nodiscard]] bool is_unigram() const { return !scores_.empty(); }
  // By id, with the added tokens. An id that the file leaves out has an empty token.
  [[nodiscard]] const Tokens& tokens() const { return tokens_; }
  [[nodiscard]] bool is_special(std::string_view token) const;
  // Whether the token is one that text can be cut into.
  [[nodiscard]] bool is_ordinary(std::string_view token) const { return ids_.contains(token); }
  [[nodiscard]] bool has_token(std::string_view token) const {
    return is_ordinary(token) || is_special(token);
  }
  // Those that are not special, longest first.
  [[nodiscard]] const std::vector<AddedToken>& added_tokens() const { return added_; }
  // The file without its model.
  [[nodiscard]] const Json& components() const { return *components_; }

  // Cuts one part that the pre-tokenizer has made.
  [[nodiscard]] std::vector<std::int32_t> encode_word(std::string_view word) const;

 private:
  void read_tokens(const Json& model, const Json& added);
  void read_merges(const Json& model);
  [[nodiscard]] std::vector<std::string_view> best_path(std::string_view word) const;
  [[nodiscard]] std::vector<std::string_view> merged(std::string_view word) const;
  [[nodiscard]] std::int32_t id_of(std::string_view token) const;

  std::shared_ptr<const Json> components_;
  Tokens tokens_;
  Tokens specials_;  // Sorted.
  std::vector<AddedToken> added_;
  absl::flat_hash_map<std::string_view, std::int32_t> ids_;  // Of all that are not special.
  bool falls_back_to_bytes_ = false;
  bool fuses_unknowns_ = true;
  // A unigram model's scores by id, and the ids of its ordinary pieces in the order of their text.
  std::vector<double> scores_;
  std::vector<std::int32_t> sorted_;
  double unknown_score_ = 0;
  // A BPE model's ranks, by the ids of the pair.
  absl::flat_hash_map<std::pair<std::int32_t, std::int32_t>, std::int32_t> ranks_;
  bool prefers_whole_words_ = false;
};

// Applies a JsonTokenizer. A tokenizer transform owns it, and each thread needs its own.
class JsonEncoder {
 public:
  explicit JsonEncoder(const SharedSubwordModel& model);

  [[nodiscard]] const JsonTokenizer& model() const { return *model_; }

  // Appends to `tokens`. Unknown text becomes <unk>. Text after a control token does not count as
  // the start, which some tokenizers mark with a space.
  void encode(std::string_view text, Tokens& tokens, bool is_start = true);
  // Leaves out the special tokens, and any that the tokenizer lacks. The result may be broken
  // UTF-8.
  [[nodiscard]] std::string decode(Tokens tokens) const;

 private:
  void encode_normalized(std::string_view text, bool starts_text, Tokens& tokens);
  // Whether the normalizer removes the first character of the text, which is not empty.
  [[nodiscard]] bool drops_at_start(std::string_view text) const;

  std::shared_ptr<const JsonTokenizer> model_;
  TextStep normalizer_, pre_tokenizer_, decoder_;
  std::vector<JsonTokenizer::AddedToken> in_raw_text_, in_normalized_text_;
  WordCache cache_;
};

}  // namespace onmt
