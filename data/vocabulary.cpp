#include "data/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"

namespace onmt {

bool is_special_token(std::string_view token) {
  if (token.starts_with(' ')) token.remove_prefix(1);
  return std::ranges::find(kSpecialTokens, token) != kSpecialTokens.end();
}

Vocabulary::Vocabulary(Tokens tokens, SpecialIds specials) : specials_(specials) {
  const auto table = std::make_shared<Table>(std::move(tokens));
  table_ = table;
  auto& ids = table->ids;
  for (const std::string& token : table->tokens) {
    if (!ids.emplace(token, static_cast<TokenId>(ids.size())).second) {
      throw DataError(fmt::format("the vocabulary lists '{}' twice", token));
    }
  }
  for (const TokenId id : {specials.unknown, specials.padding, specials.start, specials.end}) {
    if (id < 0 || id >= size()) {
      throw DataError(fmt::format("special id {} is outside a vocabulary of {}", id, size()));
    }
  }
  for (const std::string_view special : kSpecialTokens) {
    if (const auto entry = ids.extract(std::string(special)))
      ids[control_token(special)] = entry.mapped();
  }
}

std::vector<TokenId> Vocabulary::encode(const Tokens& tokens) const {
  std::vector<TokenId> ids;
  ids.reserve(tokens.size());
  for (const std::string& token : tokens) ids.push_back(id_of(token));
  return ids;
}

Tokens Vocabulary::decode(std::span<const TokenId> ids) const {
  Tokens tokens;
  tokens.reserve(ids.size());
  for (const TokenId id : ids) tokens.push_back(table_->tokens.at(static_cast<std::size_t>(id)));
  return tokens;
}

}  // namespace onmt
