#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "data/base/sides.h"
#include "data/base/text.h"

// Maps tokens to the ids that a model works with, and back.
namespace onmt {

using TokenId = std::int32_t;

struct SpecialIds {
  TokenId unknown = 0;
  TokenId padding = 1;
  TokenId start = 2;  // The decoder's first input.
  TokenId end = 3;

  bool operator==(const SpecialIds&) const = default;
};

// In the order of the default SpecialIds.
inline constexpr std::array<std::string_view, 4> kSpecialTokens{"<unk>", "<blank>", "<s>", "</s>"};

// How a tokenizer asks for one of those by its own id. It starts with a space, so no text spells
// it.
inline std::string control_token(std::string_view special) {
  return ' ' + std::string(special);
}

// Also for a control token.
bool is_special_token(std::string_view token);

// With a number after it, it names an id that no text has.
inline constexpr std::string_view kFillerToken = "averyunlikelytoken";

// The tokens of one side, in the order of their ids. It never changes, so threads may share it, and
// its copies share one table.
class Vocabulary {
 public:
  // Throws DataError if a token occurs twice or a special id is out of range.
  explicit Vocabulary(Tokens tokens, SpecialIds specials = {});

  [[nodiscard]] TokenId size() const { return static_cast<TokenId>(tokens().size()); }
  [[nodiscard]] const Tokens& tokens() const { return table_->tokens; }
  [[nodiscard]] const SpecialIds& specials() const { return specials_; }

  // A token of the text that is spelled like padding, <s> or the end gets the unknown id. A start
  // token other than <s> keeps its own id when it occurs in the text.
  [[nodiscard]] TokenId id_of(const std::string& token) const {
    const auto found = table_->ids.find(token);
    return found == table_->ids.end() ? specials_.unknown : found->second;
  }
  [[nodiscard]] std::vector<TokenId> encode(const Tokens& tokens) const;
  [[nodiscard]] Tokens decode(std::span<const TokenId> ids) const;

  [[nodiscard]] Vocabulary with_start(TokenId start) const {
    Vocabulary copy = *this;
    copy.specials_.start = start;
    return copy;
  }

  bool operator==(const Vocabulary& other) const {
    return tokens() == other.tokens() && specials_ == other.specials_;
  }

 private:
  struct Table {
    Tokens tokens;
    std::unordered_map<std::string, TokenId> ids;
  };

  std::shared_ptr<const Table> table_;
  SpecialIds specials_;
};

struct Vocabularies {
  Vocabulary source;
  Vocabulary target;

  [[nodiscard]] const Vocabulary& operator[](Side side) const {
    return side == Side::source ? source : target;
  }
};

}  // namespace onmt
