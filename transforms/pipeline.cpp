#include "transforms/pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include "data/base/errors.h"
#include "transforms/affix.h"
#include "transforms/bpe.h"
#include "transforms/clean.h"
#include "transforms/filter_too_long.h"
#include "transforms/marian.h"
#include "transforms/normalize.h"
#include "transforms/onmt_tokenize.h"
#include "transforms/sentence_piece.h"
#include "transforms/subwords/word_cache.h"
#include "transforms/token_noise.h"
#include "transforms/tokenize.h"
#include "transforms/uppercase.h"

namespace onmt {
namespace {

std::unique_ptr<Transform> make_transform(std::string_view name, const PipelineSettings& settings,
                                          const Vocabularies* vocabularies) {
  if (name == kTokenize) return make_tokenize(settings);
  if (name == kSentencePiece) return make_sentence_piece(settings);
  if (name == kBpe) return make_bpe(settings);
  if (name == kOnmtTokenize) return make_onmt_tokenize(settings);
  if (name == kMarian) return make_marian(settings);
  if (name == kFilterTooLong) return std::make_unique<FilterTooLong>(settings);
  if (name == kPrefix) return std::make_unique<Prefix>(settings.prefixes);
  if (name == kSuffix) return std::make_unique<Suffix>(settings.suffixes);
  if (name == kNormalize) return make_normalize(settings.normalize);
  if (name == kClean) return make_clean(settings.clean);
  if (name == kUppercase) return make_uppercase(settings.noise.uppercase_share, settings.tags);
  if (std::ranges::count(kTokenNoise, name) == 0) {
    throw DataError(fmt::format("this release has no transform '{}'; upgrade", name));
  }
  if (vocabularies == nullptr) throw std::logic_error("token noise needs the vocabularies");
  return make_token_noise(name, settings.noise, *vocabularies);
}

}  // namespace

std::uint64_t transform_cache_bytes(const PipelineSettings& settings, std::uint64_t text_bytes) {
  return settings.uses_subwords() ? std::min(2 * WordCache::kMaxBytes, 2 * text_bytes) : 0;
}

Pipeline::Pipeline(const PipelineSettings& settings, const Vocabularies* vocabularies)
    : ends_source_(settings.ends_source), has_inline_tags_(settings.uses(kMarian)) {
  for (const std::string& name : settings.transforms) {
    stages_.push_back(make_transform(name, settings, vocabularies));
    if (name == kSuffix) suffix_ = stages_.back().get();
  }
  truncation_ = Truncation(settings.truncation, [&](Side side, Tokens tokens,
                                                    std::span<const std::string_view> skipped) {
    for (std::size_t at = 0; at < stages_.size(); ++at) {
      const bool is_skipped = std::ranges::count(skipped, settings.transforms[at]) > 0;
      if (!is_skipped && !tokens.empty()) stages_[at]->apply(side, tokens);
    }
    return tokens;
  });
  if (!settings.uses(kFilterTooLong)) return;
  for (const Side side : kSides) max_bytes_[side] = FilterTooLong(settings).max_bytes(side);
}

std::string_view Pipeline::apply(const TextPair& pair, TokenPair& tokens,
                                 std::optional<std::uint64_t> training_key) {
  if (pair.source.size() > max_bytes_.source || pair.target.size() > max_bytes_.target) {
    return kFilterTooLong;
  }
  for (const Side side : kSides) {
    tokens[side].clear();
    append_tokens(side == Side::source ? pair.source : pair.target, tokens[side]);
  }
  Random random(derive_key(training_key.value_or(0), {pair.line}));
  const auto is_empty = [&] { return tokens.source.empty() || tokens.target.empty(); };
  for (const auto& stage : stages_) {
    if (is_empty()) break;
    if (training_key) {
      stage->apply_in_training(tokens, random);
    } else {
      for (const Side side : kSides) stage->apply(side, tokens[side]);
    }
    if (const auto reason = stage->reason_to_drop(tokens); !reason.empty()) return reason;
  }
  if (is_empty()) return kEmptySide;
  if (truncation_.apply(tokens)) ++pairs_truncated_;
  return {};
}

Tokens Pipeline::apply_to_side(Side side, std::string_view line, const Transform* skipped) {
  Tokens tokens = split_tokens(line);
  for (const auto& stage : stages_) {
    if (!tokens.empty() && stage.get() != skipped) stage->apply(side, tokens);
  }
  return tokens;
}

Tokens Pipeline::apply_to_source(std::string_view line) {
  return apply_to_side(Side::source, line);
}

Tokens Pipeline::apply_to_target(std::string_view line) {
  return apply_to_side(Side::target, line);
}

Tokens Pipeline::apply_to_target_start(std::string_view line) {
  return apply_to_side(Side::target, line, suffix_);
}

std::vector<TokenId> Pipeline::source_ids(const Tokens& tokens, const Vocabulary& source) const {
  std::vector<TokenId> ids = source.encode(tokens);
  if (ends_source_) ids.push_back(source.specials().end);
  return ids;
}

std::string_view Pipeline::inline_tag(std::string_view line) const {
  const std::string_view tag = has_inline_tags_ ? leading_language_tag(line) : "";
  return trim_spaces(line.substr(tag.size())).empty() ? "" : tag;
}

std::string Pipeline::restore(Tokens target) const {
  for (const auto& stage : stages_ | std::views::reverse) stage->reverse(target);
  // Byte pieces can spell anything, a line feed included.
  std::string line = repair_utf8(join_tokens(target));
  flatten_line(line);
  return std::string(trim_spaces(line));
}

}  // namespace onmt
