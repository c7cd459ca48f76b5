#include "onmt/inference/jobs/model_setup.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "transforms/text/prompt.h"
#include "transforms/tokenizers/language_tokens.h"
#include "transforms/tokenizers/published.h"

namespace onmt {
namespace {

// Returns the tags that the option `key` gives, which is src_prefix, tgt_prefix or src_suffix, or
// throws UsageError if the model was not trained with them.
Tokens checked_tags(const PipelineSettings& pipeline, std::string_view key, Tokens tags) {
  const std::string_view transform = key.substr(key.find('_') + 1);
  if (!pipeline.uses(transform)) {
    throw UsageError(fmt::format("{}: this model was trained without the {} transform; remove it",
                                 key, transform));
  }
  if (pipeline.tokenizer().is_published) return tags;
  for (const std::string& token : tags) {
    if (std::ranges::count(pipeline.tags, token) > 0) continue;
    throw UsageError(fmt::format("{}: the model was not trained with '{}'; it knows {}", key, token,
                                 fmt::join(pipeline.tags, " ")));
  }
  return tags;
}

void choose_languages(const TranslateOptions& options, PipelineSettings& pipeline) {
  const auto& [source, target] = options.languages;
  if (pipeline.uses(kMarian) && !target.empty()) {
    if (options.source_prefix)
      throw UsageError("tgt_lang and src_prefix both choose this model's tag; give one");
    pipeline.set_affix(kPrefix, Side::source,
                       {choose_language_token(pipeline.tags, target, "tgt_lang")});
  }
  PublishedOptions published = PublishedOptions::from(pipeline.options);
  if (!published.needs_language(Side::target)) return;
  if (!source.empty()) published.source_language = source;
  if (!target.empty()) published.target_language = target;
  published.store_in(pipeline.options);
  const std::string from = published.language_token(Side::source);
  log::info("Translating {}into {}", from.empty() ? "" : "from " + from + ' ',
            published.language_token(Side::target));
}

void choose_prompt(const TranslateOptions& options, PipelineSettings& pipeline) {
  for (const auto& [key, value] : options.prompt) {
    if (!pipeline.uses(kPrompt)) throw UsageError(key + " is for a language model; remove it");
    if (key == "chat_format" && find_chat_format(value) == nullptr) {
      throw UsageError(fmt::format("chat_format is '{:.40}', but must be one of {}", value,
                                   chat_format_names()));
    }
    pipeline.options[key] = value;
  }
  if (!pipeline.uses(kPrompt) || options.lines.scores_text) return;
  for (const Side side : kSides) {
    if (!options.languages[side].empty())
      pipeline.options[side_key(side, "lang")] = options.languages[side];
  }
  log::info("The prompt: {}", Prompt(pipeline.context()).example());
}

}  // namespace

PipelineSettings pipeline_for(const TranslateOptions& options, PipelineSettings pipeline) {
  if (PipelineSettings{.transforms = options.named_transforms}.tokenizes() &&
      !pipeline.tokenizes()) {
    throw UsageError(
        "transforms: this model was trained on text that was tokenized beforehand, and applies no "
        "other transforms than its own; remove the key, and tokenize the input in the same way");
  }
  if (options.source_prefix)
    pipeline.set_affix(kPrefix, Side::source,
                       checked_tags(pipeline, "src_prefix", *options.source_prefix));
  if (options.source_suffix)
    pipeline.set_affix(kSuffix, Side::source,
                       checked_tags(pipeline, "src_suffix", *options.source_suffix));
  if (options.target_prefix)
    pipeline.set_affix(kPrefix, Side::target,
                       checked_tags(pipeline, "tgt_prefix", *options.target_prefix));
  choose_languages(options, pipeline);
  choose_prompt(options, pipeline);
  return pipeline;
}

SearchOptions search_for(const TranslateOptions& options, const Vocabulary& target) {
  SearchOptions result = options.search;
  const Tokens& known = target.tokens();
  for (const std::string& token : options.unblocked_tokens) {
    const auto found = std::ranges::find(known, token);
    if (found == known.end()) {
      log::warning("ignore_when_blocking: the model has no token '{}'", token);
    } else {
      result.unblocked_tokens.push_back(static_cast<TokenId>(found - known.begin()));
    }
  }
  return result;
}

}  // namespace onmt
