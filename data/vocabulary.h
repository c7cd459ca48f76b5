#pragma once

#include <array>
#include <cstdint>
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

bool is_special_token(std::string_view token);

// The tokens of one side, in the order of their ids. It never changes, so threads may share it.
class Vocabulary {
 public:
  // Throws DataError if a token occurs twice or a special id is out of range.
  explicit Vocabulary(Tokens tokens, SpecialIds specials = {});

  [[nodiscard]] TokenId size() const { return static_cast<TokenId>(tokens_.size()); }
  [[nodiscard]] const Tokens& tokens() const { return tokens_; }
  [[nodiscard]] const SpecialIds& specials() const { return specials_; }

  // A token of the text that is spelled like padding, <s> or the end gets the unknown id. A start
  // token other than <s> keeps its own id when it occurs in the text.
  [[nodiscard]] TokenId id_of(const std::string& token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? specials_.unknown : found->second;
  }
  [[nodiscard]] std::vector<TokenId> encode(const Tokens& tokens) const;
  [[nodiscard]] Tokens decode(std::span<const TokenId> ids) const;

  bool operator==(const Vocabulary& other) const {
    return tokens_ == other.tokens_ && specials_ == other.specials_;
  }

 private:
  Tokens tokens_;
  SpecialIds specials_;
  std::unordered_map<std::string, TokenId> ids_;
};

struct Vocabularies {
  Vocabulary source;
  Vocabulary target;

  [[nodiscard]] const Vocabulary& operator[](Side side) const {
    return side == Side::source ? source : target;
  }
};

}  // namespace onmt
