#include "transforms/pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "data/errors.h"
#include "transforms/filter_too_long.h"
#include "transforms/prefix.h"
#include "transforms/sentence_piece.h"
#include "transforms/tokenize.h"

namespace onmt {
namespace {

std::unique_ptr<const Transform> make_transform(std::string_view name,
                                                const PipelineSettings& settings) {
  if (name == kTokenize) return std::make_unique<Tokenize>(settings.subword_models, settings.tags);
  if (name == kSentencePiece) return std::make_unique<SentencePiece>(settings.subword_models);
  if (name == kFilterTooLong) return std::make_unique<FilterTooLong>(settings.max_tokens);
  if (name == kPrefix) return std::make_unique<Prefix>(settings.prefixes);
  throw DataError(fmt::format("this release has no transform '{}'; upgrade", name));
}

}  // namespace

bool PipelineSettings::uses(std::string_view transform) const {
  return std::ranges::find(transforms, transform) != transforms.end();
}

Pipeline::Pipeline(const PipelineSettings& settings) {
  for (const std::string& name : settings.transforms) {
    stages_.push_back({.name = name, .transform = make_transform(name, settings)});
  }
}

std::string_view Pipeline::apply(std::string_view source, std::string_view target,
                                 TokenPair& tokens) const {
  tokens = {.source = split_tokens(source), .target = split_tokens(target)};
  for (const auto& [name, transform] : stages_) {
    transform->apply(Side::source, tokens.source);
    transform->apply(Side::target, tokens.target);
    if (!transform->keeps(tokens)) return name;
  }
  return tokens.source.empty() || tokens.target.empty() ? kEmptySide : std::string_view();
}

Tokens Pipeline::apply_to_source(std::string_view line) const {
  Tokens tokens = split_tokens(line);
  if (tokens.empty()) return tokens;
  for (const Stage& stage : stages_) stage.transform->apply(Side::source, tokens);
  return tokens;
}

std::string Pipeline::restore(Tokens target) const {
  for (const auto& stage : stages_ | std::views::reverse) stage.transform->reverse(target);
  // Byte pieces can spell anything, a line feed included.
  std::string line = repair_utf8(join_tokens(target));
  flatten_line(line);
  return std::string(trim_spaces(line));
}

}  // namespace onmt
