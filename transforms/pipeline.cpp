#include "transforms/pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "data/base/errors.h"
#include "transforms/subwords/word_cache.h"
#include "transforms/text/prompt.h"
#include "transforms/tokenizers/published.h"
#include "transforms/tokenizers/tokenizers.h"
#include "transforms/word_trace.h"

namespace onmt {
namespace {

std::unique_ptr<Transform> make_stage(const TransformDescriptor& kind,
                                      const TransformContext& context) {
  const Marks& marks = context.marks;
  if (kind.role != TransformRole::tokenizer || marks.empty() || marks.follows_opennmt_py)
    return kind.make(context);
  return keeping_marks_whole(kind.make(context), marks.all());
}

void run_stage(Transform& stage, TokenPair& tokens, bool trains, Random& random) {
  if (trains) {
    stage.apply_in_training(tokens, random);
    return;
  }
  for (const Side side : kSides) stage.apply(side, tokens[side]);
}

}  // namespace

std::uint64_t transform_cache_bytes(const PipelineSettings& settings, std::uint64_t text_bytes) {
  return settings.uses_subwords() ? std::min(2 * WordCache::kMaxBytes, 2 * text_bytes) : 0;
}

Pipeline::Pipeline(const PipelineSettings& settings, const Vocabularies* vocabularies)
    : ends_source_(settings.ends_source),
      tokenizer_(settings.tokenizer()),
      tags_(settings.tags),
      max_tokens_(settings.truncation) {
  for (const std::string& name : settings.transforms) {
    const TransformDescriptor* descriptor = find_transform(name);
    if (descriptor == nullptr) {
      throw DataError(fmt::format("this release has no transform '{}'; upgrade", name));
    }
    if (descriptor->needs_vocabularies && vocabularies == nullptr) {
      throw std::logic_error(name + " needs the vocabularies");
    }
    stages_.push_back({descriptor, make_stage(*descriptor, settings.context(vocabularies))});
  }
  for (const Stage& stage : stages_) {
    if (stage.descriptor->role == TransformRole::suffix) suffix_ = &stage;
    if (stage.descriptor->name == kPrompt)
      prompt_ = dynamic_cast<const Prompt*>(stage.transform.get());
    if (stage.descriptor->tokenizer.is_published) {
      published_ = &stage;
      keeps_spaces_ = std::all_of(std::as_const(stages_).data(), &stage, [](const Stage& earlier) {
        return earlier.descriptor->adds_tags() || earlier.descriptor->name == kPrompt;
      });
      opening_ = {stage.transform->opening(Side::source), stage.transform->opening(Side::target)};
      closing_ = {stage.transform->closing(Side::source), stage.transform->closing(Side::target)};
    }
    for (const Side side : kSides) {
      if (stage.transform->max_line_bytes(side) >= max_bytes_[side]) continue;
      max_bytes_[side] = stage.transform->max_line_bytes(side);
      too_many_bytes_ = stage.descriptor->name;
    }
  }
  for (const Side side : kSides) {
    if (max_tokens_[side] > 0 && prompt_ == nullptr)
      kept_suffixes_[side] = find_suffix_to_keep(side);
  }
}

void Pipeline::split_line(std::string_view line, Tokens& tokens) const {
  tokens.clear();
  if (!keeps_spaces_) {
    append_tokens(line, tokens);
  } else if (!trim_spaces(line).empty()) {
    tokens.emplace_back(line);
  }
}

template <class Skips>
Tokens Pipeline::apply_to_side(Side side, std::string_view line, const Skips& skips) {
  Tokens tokens;
  split_line(line, tokens);
  for (const Stage& stage : stages_) {
    if (!tokens.empty() && !skips(stage)) stage.transform->apply(side, tokens);
  }
  return tokens;
}

// A tokenizer may cut the affixes too, so their tokens are found by trying a sentence with and
// without them. Throws UsageError if they leave no room for text.
Tokens Pipeline::find_suffix_to_keep(Side side) {
  const Tokens whole = apply_to_side(side, "a", [](const Stage&) { return false; });
  const auto tokens_added_by = [&](const auto& is_affix) {
    return whole.size() - std::min(apply_to_side(side, "a", is_affix).size(), whole.size());
  };
  const std::size_t affix_tokens =
      opening_[side].size() + closing_[side].size() +
      tokens_added_by([](const Stage& stage) { return stage.descriptor->adds_tags(); });
  if (max_tokens_[side] <= affix_tokens) {
    throw UsageError(fmt::format(
        "{}_seq_length_trunc is {}, and the prefix and suffix alone take {} tokens; raise it",
        side_name(side), max_tokens_[side], affix_tokens));
  }
  const auto suffix =
      std::span(whole).last(closing_[side].size() + tokens_added_by([](const Stage& stage) {
                              return stage.descriptor->role == TransformRole::suffix;
                            }));
  return {suffix.begin(), suffix.end()};
}

BothSides<std::size_t> Pipeline::tokens_kept(const TokenPair& pair) const {
  BothSides<std::size_t> kept{pair.source.size(), pair.target.size()};
  for (const Side side : kSides) {
    if (max_tokens_[side] > 0 && kept[side] > max_tokens_[side])
      kept[side] = max_tokens_[side] - kept_suffixes_[side].size();
  }
  return kept;
}

bool Pipeline::truncate(TokenPair& pair) const {
  bool was_cut = false;
  for (const Side side : kSides) {
    Tokens& tokens = pair[side];
    if (max_tokens_[side] == 0 || tokens.size() <= max_tokens_[side]) continue;
    tokens.resize(max_tokens_[side] - kept_suffixes_[side].size());
    tokens.insert(tokens.end(), kept_suffixes_[side].begin(), kept_suffixes_[side].end());
    was_cut = true;
  }
  return was_cut;
}

bool Pipeline::finish_sequence(TokenPair& pair, bool has_prompt) {
  auto& [prompt, answer] = pair;
  if (!has_prompt) prompt.clear();
  // One token must stay, to predict the next from. Unless it is a published one, it is added later.
  const std::size_t added = published_ == nullptr || prompt.empty() ? 1 : 0;
  std::size_t room = max_tokens_.target == 0 ? SIZE_MAX : max_tokens_.target;
  if (max_tokens_.source > 0) {
    if (added + prompt.size() >= max_tokens_.source) return false;
    room = std::min(room, max_tokens_.source - added - prompt.size());
  }
  if (answer.size() > room) {
    answer.resize(room);
    ++pairs_truncated_;
  }
  if (!prompt_->masks_prompt()) {
    answer.insert(answer.begin(), prompt.begin() + (added == 1 ? 0 : 1), prompt.end());
    prompt.resize(1 - added);
  }
  return true;
}

std::string_view Pipeline::apply(const TextPair& pair, TokenPair& tokens,
                                 std::optional<std::uint64_t> training_key) {
  if (pair.source.size() > max_bytes_.source || pair.target.size() > max_bytes_.target) {
    return too_many_bytes_;
  }
  // Until the prompt's stage has looked at plain text, that stands on both sides.
  const bool is_plain = pair.source == kNoPrompt;
  bool has_prompt = !is_plain;
  split_line(is_plain ? pair.target : pair.source, tokens.source);
  split_line(pair.target, tokens.target);
  Random random(derive_key(training_key.value_or(0), {pair.line}));
  if (trace_) trace_->start(tokens);
  const auto is_empty = [&] { return tokens.source.empty() || tokens.target.empty(); };
  for (const Stage& stage : stages_) {
    if (is_empty()) break;
    if (is_plain && stage.transform.get() == prompt_) {
      has_prompt = prompt_->split_plain_text(tokens);
    } else {
      run_stage(*stage.transform, tokens, training_key.has_value(), random);
    }
    if (const auto reason = stage.transform->reason_to_drop(tokens); !reason.empty()) return reason;
    if (trace_) trace_->follow(*stage.descriptor, *stage.transform, tokens);
  }
  if (is_empty()) return kEmptySide;
  if (prompt_ != nullptr) return finish_sequence(tokens, has_prompt) ? "" : kAnswerCutOff;
  if (trace_) links_ = trace_->link(parse_word_links(pair.alignment), tokens_kept(tokens));
  if (truncate(tokens)) ++pairs_truncated_;
  return {};
}

void Pipeline::follow_alignments(const Marks& marks) {
  trace_ = std::make_shared<WordTrace>(marks);
}

Tokens Pipeline::apply_to_source(std::string_view line) {
  return apply_to_side(Side::source, line, [](const Stage&) { return false; });
}

Tokens Pipeline::apply_to_target(std::string_view line) {
  return apply_to_side(Side::target, line, [](const Stage&) { return false; });
}

Tokens Pipeline::apply_to_target_start(std::string_view line) {
  return apply_to_side(Side::target, line, [&](const Stage& stage) { return &stage == suffix_; });
}

Tokens Pipeline::target_opening_with(Tokens prefix) {
  if (published_ != nullptr) published_->transform->apply(Side::target, prefix);
  return prefix;
}

std::vector<TokenId> Pipeline::source_ids(const Tokens& tokens, const Vocabulary& source) const {
  std::vector<TokenId> ids = source.encode(tokens);
  if (prompt_ != nullptr && (published_ == nullptr || ids.empty()))
    ids.insert(ids.begin(), source.specials().start);
  if (ends_source_) ids.push_back(source.specials().end);
  return ids;
}

std::string_view Pipeline::inline_tag(std::string_view line) const {
  const std::string_view word = line.substr(0, line.find(' '));
  std::string_view tag = std::ranges::count(tags_, word) > 0 ? line.substr(0, word.size() + 1) : "";
  if (tokenizer_.find_inline_tag != nullptr) tag = tokenizer_.find_inline_tag(line);
  return trim_spaces(line.substr(tag.size())).empty() ? "" : tag;
}

std::string Pipeline::restore(Tokens target) const {
  for (const Stage& stage : stages_ | std::views::reverse) stage.transform->reverse(target);
  // Byte pieces can spell anything, a line feed included.
  std::string line = repair_utf8(join_tokens(target));
  flatten_line(line);
  if (prompt_ != nullptr) line = join_tokens(split_tokens(line));  // A blank line is one space too.
  return std::string(trim_spaces(line));
}

PipelineSettings for_tokenized_text(const PipelineSettings& settings) {
  if (PublishedOptions::from(settings.options).style() != TagStyle::none)
    throw UsageError("tokenized: this model's tokenizer must add its own tokens; give plain text");
  if (settings.uses(kPrompt))
    throw UsageError("tokenized: a language model must make its own prompt; give plain text");
  PipelineSettings rest{
      .tags = settings.tags, .marks = settings.marks, .ends_source = settings.ends_source};
  for (const TransformDescriptor* each : settings.descriptors()) {
    if (!each->adds_tags()) continue;
    rest.transforms.emplace_back(each->name);
    for (const Side side : kSides) {
      const auto tokens_by = [&](const PipelineSettings& tried) {
        Pipeline pipeline(tried);
        return side == Side::source ? pipeline.apply_to_source("a") : pipeline.apply_to_target("a");
      };
      const Tokens whole = tokens_by(settings);
      const std::size_t added =
          whole.size() - std::min(whole.size(), tokens_by(settings.without(each->name)).size());
      const auto affix = each->role == TransformRole::prefix ? std::span(whole).first(added)
                                                             : std::span(whole).last(added);
      rest.set_affix(each->name, side, {affix.begin(), affix.end()});
    }
  }
  return rest;
}

}  // namespace onmt
