#include "onmt/preprocess/options/transform_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "transforms/text/prompt.h"
#include "transforms/text/terminology.h"

namespace onmt {
namespace {

constexpr int kDefaultSubwords = 32000;

SubwordFile subword_file(const Settings& settings, const DataOptions& data, Side side) {
  SubwordFile file;
  for (const CorpusOptions& corpus : data.corpora) {
    const SubwordType type = corpus.pipeline.subword_types[side];
    if (type == SubwordType::none || file.type == type) continue;
    if (std::exchange(file.type, type) != SubwordType::none) {
      throw UsageError(
          "transforms: the corpora share one subword model, so BPE and "
          "SentencePiece cannot both be used");
    }
  }
  if (file.type == SubwordType::none) return file;
  const Path learned = with_suffix(
      data.save_data, file.type == SubwordType::bpe ? ".subwords.merges" : ".subwords.model");
  file.model =
      settings.text_or(side_or_source_key(settings, side, "subword_model"), learned.string());
  const std::string key = side_name(side);
  if (settings.has(key + "_subword_vocab") && settings.count(key + "_vocab_threshold") > 0) {
    file.restriction = settings.text(key + "_subword_vocab");
    file.threshold = settings.count(key + "_vocab_threshold");
  }
  return file;
}

void add_idle_subword_options(const DataOptions& data, Side side, std::vector<IdleOptions>& idle) {
  const auto add = [&](std::string_view names, std::string_view reason) {
    const std::string prefix = side_name(side) + '_';
    idle.push_back({replace_all(names, "*", prefix), replace_all(reason, "*", prefix)});
  };
  const SubwordFile file = data.subwords ? data.subwords->files[side] : SubwordFile{};
  if (file.type == SubwordType::none) {
    add("*subword_model *subword_nbest *subword_alpha *subword_vocab *vocab_threshold",
        "no transform applies a subword model");
  } else if (file.type == SubwordType::huggingface) {
    add("*subword_nbest *subword_alpha *subword_vocab", "it is not for a tokenizer.json");
  } else if (file.restriction.empty()) {
    add("*subword_vocab", "*vocab_threshold is 0");
  }
  for (const CorpusOptions& corpus : data.corpora) {
    const PipelineSettings& pipeline = corpus.pipeline;
    if (pipeline.subword_types[side] != SubwordType::sentencepiece) continue;
    if (pipeline.sampling[side].alpha > 0 && !pipeline.samples_subwords(side)) {
      add("*subword_alpha", "SentencePiece samples only if *subword_nbest is -1 or above 1");
    }
    break;
  }
}

void add_idle_truncation(const DataOptions& data, Side side, std::vector<IdleOptions>& idle) {
  for (const CorpusOptions& corpus : data.corpora) {
    if (!corpus.pipeline.drops_all_it_truncates(side)) return;
  }
  idle.push_back(
      {side_name(side) + "_seq_length_trunc",
       fmt::format("filtertoolong drops a pair of that length; raise {}_seq_length{}",
                   side_name(side),
                   side == Side::target ? ", which counts the start and end tokens too" : "")});
}

}  // namespace

std::optional<SubwordOptions> subword_options(const Settings& settings, const DataOptions& data) {
  SubwordOptions subwords{.files = {subword_file(settings, data, Side::source),
                                    subword_file(settings, data, Side::target)}};
  const auto& [source, target] = subwords.files;
  if (source.type == SubwordType::none && target.type == SubwordType::none) return std::nullopt;
  const bool learns_unasked = std::ranges::any_of(data.corpora, [](const CorpusOptions& corpus) {
    return corpus.pipeline.tokenizer().covers_any_text;
  });
  subwords.learn =
      settings.boolean("learn_subwords") || (learns_unasked && !settings.has("src_subword_model"));
  for (const Side side : kSides) {
    const std::string key = side_or_source_key(settings, side, "subword_model");
    if (subwords.files[side].type != SubwordType::none && !subwords.learn && !settings.has(key)) {
      throw UsageError(
          "the tokenizer needs src_subword_model or learn_subwords; the tokenize transform needs "
          "neither");
    }
  }
  if (subwords.learn && source.type == SubwordType::huggingface)
    throw UsageError("learn_subwords cannot make a tokenizer.json; use the tokenize transform");
  if (subwords.learn && target.type != source.type) {
    throw UsageError(
        "learn_subwords learns one model for both sides, so src_subword_type and tgt_subword_type "
        "must be the same");
  }
  if (subwords.learn && target.model != source.model) {
    throw UsageError(
        "tgt_subword_model: a learned model serves both sides; remove this key, or "
        "give two existing models");
  }
  if (settings.has("learn_subwords_size") || !learns_unasked) {
    subwords.size = static_cast<int>(settings.count_or("learn_subwords_size", kDefaultSubwords));
  }
  subwords.sample_bytes = parse_bytes(settings.text("learn_subwords_sample")).value_or(0);
  return subwords;
}

Tokens reserved_by_transforms(const DataOptions& data) {
  Tokens reserved = data.corpora.at(0).pipeline.marks.all();
  for (const TransformDescriptor& transform : transform_table()) {
    if (data.any_uses(transform.name)) append_tokens(transform.reserved_token, reserved);
  }
  return reserved;
}

std::vector<IdleOptions> idle_transform_options(const DataOptions& data) {
  std::vector<IdleOptions> idle;
  for (const TransformDescriptor& transform : transform_table()) {
    // Flag-style preprocessing uses filtertoolong's keys to limit the pairs that it stores.
    const bool has_other_use = transform.name == kFilterTooLong && data.style != DataStyle::recipe;
    if (has_other_use || data.any_uses(transform.name)) continue;
    for (const OptionSpec& row : transform.options.rows) {
      idle.push_back(
          {std::string(row.name), transform.name == kPrompt
                                      ? "it is for a language model"
                                      : fmt::format("{} is not in transforms", transform.name)});
    }
  }
  if (data.any_uses(kTerminology)) {
    idle.push_back({"src_spacy_language_model tgt_spacy_language_model",
                    "a rule on endings finds inflected terms, in place of a lemmatizer"});
  }
  if (!data.subwords) {
    idle.push_back({"learn_subwords learn_subwords_size learn_subwords_sample",
                    "no transform applies a subword model"});
  } else if (!data.subwords->learn) {
    idle.push_back(
        {"learn_subwords_size learn_subwords_sample", "the subword model is given, not learned"});
  }
  if (std::ranges::none_of(data.corpora, &PipelineSettings::tokenizes, &CorpusOptions::pipeline)) {
    idle.push_back({"src_subword_type tgt_subword_type", "no tokenizer is in transforms"});
  }
  for (const Side side : kSides) {
    add_idle_subword_options(data, side, idle);
    add_idle_truncation(data, side, idle);
  }
  return idle;
}

}  // namespace onmt
