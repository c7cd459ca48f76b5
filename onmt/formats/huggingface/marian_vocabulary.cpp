#include "onmt/formats/huggingface/marian_vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "onmt/formats/imported_model.h"
#include "onmt/log/log.h"
#include "transforms/marian.h"

namespace onmt {
namespace {

Tokens tokens_by_id(const Path& path, std::int64_t rows) {
  const Json ids = read_json_mapping(path);
  if (std::cmp_greater(rows, 2 * ids.size())) {
    throw DataError(fmt::format("{} has {} tokens and the model has {}, so it is another model's",
                                path.string(), ids.size(), rows));
  }
  Tokens tokens(static_cast<std::size_t>(rows));
  std::vector<bool> is_named(tokens.size());
  for (const auto& [token, id] : ids.items()) {
    if (!id.is_number_unsigned() || id.get<std::size_t>() >= tokens.size() ||
        is_named[id.get<std::size_t>()]) {
      throw DataError(fmt::format("{}: '{:.80}' needs an id of its own, from 0 to {}",
                                  path.string(), token, rows - 1));
    }
    tokens[id.get<std::size_t>()] = token;
    is_named[id.get<std::size_t>()] = true;
  }
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    if (!is_named[id]) tokens[id] = fmt::format("averyunlikelytoken{}", id);
  }
  if (ids.size() < tokens.size()) {
    log::warning("{} has no token for {} of the model's {} ids; they get fillers", path.string(),
                 tokens.size() - ids.size(), rows);
  }
  return tokens;
}

}  // namespace

Vocabulary read_marian_vocabulary(const Path& path, std::int64_t rows, const MarianConfig* config) {
  Tokens tokens = tokens_by_id(path, rows);
  const auto id = [&](std::string_view token) {
    if (const TokenId found = find_token(tokens, token); found >= 0) return found;
    throw DataError(fmt::format("{} lacks the token {}", path.string(), token));
  };
  SpecialIds specials{.unknown = id("<unk>"), .end = id("</s>")};
  specials.padding = specials.start = find_token(tokens, "<pad>", specials.unknown);
  if (config != nullptr) {
    if (config->end != specials.end || config->padding != id("<pad>") || config->start >= rows) {
      throw DataError(
          fmt::format("eos_token_id, pad_token_id and decoder_start_token_id are {}, {} and {}, "
                      "but {} has </s> "
                      "at {} and <pad> at {}, of {} ids",
                      config->end, config->padding, config->start, path.string(), specials.end,
                      specials.padding, rows));
    }
    specials.start = config->start;
  }
  std::ranges::replace(tokens, std::string("<pad>"), std::string(kSpecialTokens[1]));
  return Vocabulary(std::move(tokens), specials);
}

Tokens language_tags(const Vocabulary& vocabulary) {
  Tokens tags;
  for (const std::string& token : vocabulary.tokens()) {
    if (token.starts_with(">>") && leading_language_tag(token) == token) tags.push_back(token);
  }
  std::ranges::sort(tags);
  return tags;
}

}  // namespace onmt
