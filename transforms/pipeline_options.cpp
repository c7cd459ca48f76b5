#include "transforms/pipeline_options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "data/base/errors.h"
#include "transforms/text/prompt.h"

namespace onmt {
namespace {

Tokens names_of_transforms(bool only_tokenizers) {
  Tokens names;
  for (const TransformDescriptor& each : transform_table()) {
    if (!only_tokenizers || each.role == TransformRole::tokenizer) names.emplace_back(each.name);
  }
  return names;
}

// Appends the rows of the tokenizers, or those of all other transforms.
void append_table_rows(bool of_tokenizers, std::vector<OptionSpec>& rows) {
  for (const TransformDescriptor& each : transform_table()) {
    if ((each.role == TransformRole::tokenizer) != of_tokenizers) continue;
    std::ranges::copy(each.options.rows, std::back_inserter(rows));
  }
}

// A transform may share a key that another one declares.
const OptionSpec* find_table_row(std::string_view key) {
  for (const TransformDescriptor& each : transform_table()) {
    if (const OptionSpec* row = find_option(each.options.rows, key)) return row;
  }
  return nullptr;
}

// Gives each of the transform's stored keys the recipe's value, or else its default.
void read_own_options(const Settings& settings, const TransformOptions& declared,
                      OptionValues& values) {
  for (const auto& stored : declared.defaults) {
    const std::string& key = stored.first;
    OptionValue& value = values[key] = stored.second;
    if (!settings.has(key)) continue;
    const OptionSpec* row = find_table_row(key);
    if (std::holds_alternative<Tokens>(value) && row != nullptr && !row->is_list()) {
      value = split_tokens(settings.text(key));
    } else {
      std::visit([&]<class Value>(Value& held) { held = FieldValue<Value>::read(settings, key); },
                 value);
    }
  }
}

SubwordType read_subword_type(const Settings& settings, Side side, SubwordType needed) {
  const std::string key = side_or_source_key(settings, side, "subword_type");
  const std::string named = settings.text_or(key, "none");
  if (named == "none") return needed;
  const SubwordType type = named == "bpe" ? SubwordType::bpe : SubwordType::sentencepiece;
  if (needed != SubwordType::none && type != needed) {
    throw UsageError(
        fmt::format("{} is {}, which the transforms do not use; remove it", key, named));
  }
  return type;
}

// OpenNMT-py's transform only finds response_patterns, which `prompt` does here.
constexpr std::string_view kInsertMask = "insert_mask_before_placeholder";

// A language model's pipeline has `prompt` before its tokenizer, or else before its filters.
void add_prompt(Tokens& names) {
  std::erase(names, kPrompt);
  const auto first_of = [&](TransformRole role) {
    return std::ranges::find(names, role,
                             [](const auto& name) { return find_transform(name)->role; });
  };
  const auto tokenizer = first_of(TransformRole::tokenizer);
  names.emplace(tokenizer == names.end() ? first_of(TransformRole::filter) : tokenizer, kPrompt);
}

}  // namespace

std::vector<OptionSpec> transform_rows() {
  using namespace option_kinds;
  static const std::string names =
      join_tokens(names_of_transforms(/*only_tokenizers=*/false)) + ' ' + std::string(kInsertMask);
  std::vector<OptionSpec> rows{
      refusing("bart docify fuzzymatch inferfeats",
               list("transforms", names, "What is done to each pair, in order.")),
      choice("model_task", "seq2seq", "seq2seq lm",
             "lm is a language model, which reads the source as a prompt, or plain text."),
      integer("src_seq_length_trunc", "", {},
              "Cut a longer source to this many tokens, prefix and suffix included, in training "
              "and validation. src_seq_length judges what is left. In a language model it cuts "
              "prompt and answer together. Unset or 0: no cut."),
      integer("tgt_seq_length_trunc", "", {}, kSameForTargetHelp),
      boolean("add_source_eos", "false",
              "End each source with the end token, after all transforms, as Marian does.")};
  append_table_rows(/*of_tokenizers=*/false, rows);
  return rows;
}

std::vector<OptionSpec> subword_rows() {
  using namespace option_kinds;
  constexpr Text kSubwordTypes = "none bpe sentencepiece";
  constexpr Range kNBest{.min = -1, .max = 512};
  std::vector<OptionSpec> rows{
      path("src_subword_model", "",
           "A SentencePiece model, a file of merges for BPE, or a tokenizer.json. Unset, tokenize "
           "learns "
           "{save_data}.subwords.model."),
      path("tgt_subword_model", "", "The target's model. Unset: the source's."),
      boolean("learn_subwords", "false",
              "Learn one model for both sides into src_subword_model if that file is missing: "
              "merges for BPE, else a SentencePiece model."),
      integer("learn_subwords_size", "", kPositive,
              "Most pieces or merges in a learned model. Unset: chosen from the corpus for "
              "tokenize, else 32000."),
      {"learn_subwords_sample", ValueType::size, "64MiB",
       "Subwords are learned from this much text, drawn from all over the corpora."},
      integer("src_subword_nbest", "1", kNBest,
              "In training, SentencePiece samples among this many best segmentations; -1 is all, "
              "and 0 and 1 are no sampling."),
      integer("tgt_subword_nbest", "1", kNBest, kSameForTargetHelp),
      real("src_subword_alpha", "0", kShare,
           "In training, a unigram model's probabilities are raised to this power; in BPE, a merge "
           "is dropped with this probability."),
      real("tgt_subword_alpha", "0", kShare, kSameForTargetHelp),
      path("src_subword_vocab", "",
           "Tokens with counts. Pieces that it lacks, or has fewer than src_vocab_threshold times, "
           "are cut further."),
      path("tgt_subword_vocab", "", kSameForTargetHelp),
      integer("src_vocab_threshold", "0", {}, "0 leaves src_subword_vocab unused."),
      integer("tgt_vocab_threshold", "0", {}, kSameForTargetHelp),
      choice("src_subword_type", "", kSubwordTypes,
             "The kind of model that onmt_tokenize applies. Unset: none."),
      choice("tgt_subword_type", "", kSubwordTypes, "The target's. Unset: the source's."),
  };
  append_table_rows(/*of_tokenizers=*/true, rows);
  return rows;
}

Words corpus_transform_keys() {
  Words keys{"transforms"};
  for (const TransformDescriptor& each : transform_table()) {
    if (!each.has_options_per_corpus) continue;
    for (const OptionSpec& row : each.options.rows) keys.emplace_back(row.name);
  }
  return keys;
}

PipelineSettings pipeline_settings(const Settings& settings) {
  for (const TransformDescriptor& each : transform_table()) {
    if (each.check_options != nullptr) each.check_options(settings);
  }
  PipelineSettings pipeline{.transforms = settings.words_or_none("transforms"),
                            .ends_source = settings.boolean("add_source_eos")};
  const bool inserts_mask = std::erase(pipeline.transforms, kInsertMask) > 0;
  if (is_language_model(settings)) add_prompt(pipeline.transforms);
  const auto used = pipeline.descriptors();
  if (std::ranges::count(used, TransformRole::tokenizer, &TransformDescriptor::role) > 1) {
    throw UsageError(
        fmt::format("transforms: the text would be cut into subwords twice; list one of {}",
                    fmt::join(names_of_transforms(/*only_tokenizers=*/true), ", ")));
  }
  for (const Side side : kSides) {
    pipeline.truncation[side] = settings.count_or(side_key(side, "seq_length_trunc"), 0);
    if (!pipeline.tokenizes()) continue;
    pipeline.subword_types[side] =
        read_subword_type(settings, side, pipeline.tokenizer().subword_type);
    pipeline.sampling[side] = {
        .nbest = static_cast<int>(settings.integer(side_key(side, "subword_nbest"))),
        .alpha = settings.real(side_key(side, "subword_alpha"))};
  }
  for (const TransformDescriptor* each : used) {
    read_own_options(settings, each->options, pipeline.options);
    if (each->read_options != nullptr) {
      each->read_options(settings, pipeline.subword_types, pipeline.options);
    }
    if (each->add_marks == nullptr) continue;
    each->add_marks(pipeline.options, pipeline.marks);
    const auto tokenizer =
        std::ranges::find(used, TransformRole::tokenizer, &TransformDescriptor::role);
    if (tokenizer < std::ranges::find(used, each)) {
      throw UsageError(fmt::format("transforms: {} looks for whole words, so list it before {}",
                                   each->name, (*tokenizer)->name));
    }
  }
  pipeline.marks.check();
  if (inserts_mask && !pipeline.uses(kPrompt))
    throw UsageError(fmt::format("transforms: {} is for model_task: lm", kInsertMask));
  if (inserts_mask && !settings.has("response_patterns"))
    pipeline.options["response_patterns"] = Tokens{"Response : ｟newline｠"};
  return pipeline;
}

}  // namespace onmt
