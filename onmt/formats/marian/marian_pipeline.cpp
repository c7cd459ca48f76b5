#include "onmt/formats/marian/marian_pipeline.h"

#include <algorithm>

#include "onmt/log/log.h"
#include "transforms/tokenizers/tokenizers.h"

namespace onmt {

PipelineSettings marian_pipeline(BothSides<SharedSubwordModel> models, const Vocabulary& source) {
  if (models.target->bytes() == models.source->bytes()) models.target = models.source;
  PipelineSettings pipeline{
      .transforms = {std::string(kMarian)},
      .subword_types = {SubwordType::sentencepiece, SubwordType::sentencepiece},
      .subword_models = std::move(models),
      .ends_source = true};
  for (const std::string& token : source.tokens()) {
    if (token.starts_with(">>") && leading_language_tag(token) == token)
      pipeline.tags.push_back(token);
  }
  if (pipeline.tags.empty()) return pipeline;
  std::ranges::sort(pipeline.tags);
  pipeline.transforms.emplace_back(kPrefix);  // Empty, until tgt_lang or src_prefix gives a tag.
  log::info("Name the target language with -tgt_lang, or by a tag at the start of each line: {}",
            join_tokens(pipeline.tags));
  return pipeline;
}

}  // namespace onmt
