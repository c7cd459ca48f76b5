#include "onmt/formats/trimmed_model.h"

#include <ATen/ops/tensor.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "data/base/unicode.h"
#include "data/input/line_reader.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/checkpoint/quantization.h"
#include "onmt/log/log.h"
#include "transforms/pipeline.h"
#include "transforms/subwords/json_conversion.h"
#include "transforms/tokenizers/published.h"

namespace onmt {
namespace {

using TokenSet = absl::flat_hash_set<std::string>;
using KeptIds = std::vector<std::int64_t>;  // Ascending.

// The tokens of all the texts on one side.
TokenSet tokens_in_texts(const PipelineSettings& stored, Side side, const TrimOptions& options) {
  Pipeline pipeline(with_any_languages(stored));
  TokenSet found;
  for (const Path& path : options.texts[side]) {
    require_readable(path, side_name(side));
    LineReader reader(File::open(path), options.format);
    for (std::string_view line; reader.next(line);) {
      for (std::string& token :
           side == Side::source ? pipeline.apply_to_source(line) : pipeline.apply_to_target(line))
        found.insert(std::move(token));
    }
  }
  if (found.empty())
    throw UsageError(fmt::format("{}: there is no text in those files", side_name(side)));
  if (side == Side::source && !options.source_prefix.empty()) {
    for (std::string& token : pipeline.apply_to_source(join_tokens(options.source_prefix)))
      found.insert(std::move(token));
  }
  return found;
}

// BPE reaches a token through its parts, and they also let unseen words be spelled.
TokenSet with_all_parts(const TokenSet& tokens) {
  TokenSet parts;
  for (const std::string& token : tokens) {
    for (std::string_view tail = token; !tail.empty(); take_character(tail)) {
      for (std::string_view rest = tail; !rest.empty();) {
        take_character(rest);
        parts.emplace(tail.substr(0, tail.size() - rest.size()));
      }
    }
  }
  return parts;
}

// Beside the needed tokens, it keeps all that no ordinary text gives, such as the special ones and
// the languages, and those that spell single bytes or Latin characters.
KeptIds kept_ids(const Vocabulary& vocabulary, const SubwordModel& model, const TokenSet& needed,
                 const PipelineSettings& pipeline) {
  constexpr UChar32 kAfterByteLetters = 0x144;
  const Tokens listed = model.pieces();
  const absl::flat_hash_set<std::string_view> pieces(listed.begin(), listed.end());
  const Tokens languages = PublishedOptions::from(pipeline.options).language_tokens;
  const Tokens marks = pipeline.marks.all();
  const SpecialIds& specials = vocabulary.specials();
  const bool is_published = pipeline.tokenizer().is_published;
  KeptIds kept;
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const std::string& token = vocabulary.tokens()[static_cast<std::size_t>(id)];
    std::string_view rest = token;
    const bool spells = (take_character(rest).code < kAfterByteLetters && rest.empty()) ||
                        token == kSpaceMark || (token.size() == 6 && token.starts_with("<0x"));
    const bool is_special =
        id == specials.unknown || id == specials.padding || id == specials.start ||
        id == specials.end || is_special_token(token) || std::ranges::count(languages, token) > 0 ||
        std::ranges::count(pipeline.tags, token) > 0 || std::ranges::count(marks, token) > 0 ||
        (is_published && !pieces.contains(token) && !token.starts_with(kFillerToken));
    if (spells || is_special || needed.contains(token)) kept.push_back(id);
  }
  return kept;
}

Vocabulary trimmed_vocabulary(const Vocabulary& whole, const KeptIds& kept) {
  Tokens tokens;
  for (const std::int64_t id : kept) tokens.push_back(whole.tokens()[static_cast<std::size_t>(id)]);
  const auto moved = [&](TokenId id) {
    return static_cast<TokenId>(std::ranges::lower_bound(kept, id) - kept.begin());
  };
  const auto [unknown, padding, start, end] = whole.specials();
  return Vocabulary(std::move(tokens), {moved(unknown), moved(padding), moved(start), moved(end)});
}

SharedSubwordModel trimmed_subwords(const SubwordModel& whole, Tokens tokens,
                                    const TokenSet& needed) {
  if (whole.type() == SubwordType::huggingface)
    return make_subword_model(whole.type(),
                              json_with_tokens(parse_json(whole.bytes()), tokens).dump(),
                              "the trimmed tokenizer");
  // A piece that the vocabulary never had stays too, so that the text is cut as before.
  const TokenSet known(tokens.begin(), tokens.end());
  for (std::string& piece : whole.pieces()) {
    if (needed.contains(piece) && !known.contains(piece)) tokens.push_back(std::move(piece));
  }
  return make_subword_model(whole.type(), whole.bytes(), "the subword model", std::move(tokens));
}

// Those rows of a table, or those elements of a vector.
TensorStream kept_rows(TensorStream whole, const KeptIds& kept) {
  TensorStream rows{.shape = whole.shape, .type = whole.type};
  rows.shape[0] = std::ssize(kept);
  if (whole.shape.size() == 1) whole.shape.push_back(1);
  rows.read = [whole, kept](const TensorStream::Visitor& visit) {
    whole.read_rows([&](const at::Tensor& block, std::int64_t first) {
      const KeptIds here(std::ranges::lower_bound(kept, first),
                         std::ranges::lower_bound(kept, first + block.size(0)));
      if (!here.empty())
        visit(block.index_select(0, at::tensor(here).sub_(first)).to(whole.type).view({-1}));
    });
  };
  return rows;
}

}  // namespace

PipelineSettings with_any_languages(PipelineSettings settings) {
  if (PublishedOptions published = PublishedOptions::from(settings.options);
      published.needs_language(Side::target)) {
    published.source_language = published.target_language = published.language_tokens.at(0);
    published.store_in(settings.options);
  }
  return settings;
}

TensorFileContent trimmed_model(const TensorFile& file, const TrimOptions& options) {
  require_whole_model(file);
  const ModelDescription whole = read_model_description(file);
  const PipelineSettings& pipeline = whole.pipeline;
  if (const SubwordType type = pipeline.tokenizer().subword_type;
      type != SubwordType::sentencepiece && type != SubwordType::huggingface)
    throw UsageError(
        fmt::format("{} has neither SentencePiece nor a tokenizer.json, which could spell the "
                    "words that lose their tokens",
                    file.name()));
  if (whole.options.attention.buckets > 0 && options.source_prefix.empty() &&
      pipeline.affix(kPrefix, Side::source).empty() &&
      PublishedOptions::from(pipeline.options).style() == TagStyle::none) {
    log::warning(
        "If this model is to get an instruction, give that as -src_prefix, or it loses its tokens");
  }
  BothSides<TokenSet> needed{with_all_parts(tokens_in_texts(pipeline, Side::source, options)),
                             with_all_parts(tokens_in_texts(pipeline, Side::target, options))};
  // Sides that share a vocabulary or a subword model go on sharing it.
  const bool shares_subwords = pipeline.subword_models.source == pipeline.subword_models.target;
  if (whole.vocabularies.source == whole.vocabularies.target || shares_subwords) {
    needed.source.insert(needed.target.begin(), needed.target.end());
    needed.target = needed.source;
  }
  const auto keep = [&](Side side) {
    return kept_ids(whole.vocabularies[side], *pipeline.subword_models[side], needed[side],
                    pipeline);
  };
  const BothSides<KeptIds> kept{keep(Side::source), keep(Side::target)};
  ModelDescription trimmed = whole;
  if (std::exchange(trimmed.shortlist, nullptr))
    log::warning("The shortlist is left out, since the ids change; onmt-model shortlist makes one");
  trimmed.vocabularies = {trimmed_vocabulary(whole.vocabularies.source, kept.source),
                          trimmed_vocabulary(whole.vocabularies.target, kept.target)};
  auto& models = trimmed.pipeline.subword_models;
  for (const Side side : kSides) {
    const bool is_same = side == Side::target && shares_subwords && kept.source == kept.target;
    models[side] = is_same ? models.source
                           : trimmed_subwords(*models[side], trimmed.vocabularies[side].tokens(),
                                              needed[side]);
    log::info("{} of {} {} tokens are kept", kept[side].size(), whole.vocabularies[side].size(),
              side_name(side));
  }

  TensorFileContent content = describe_model(trimmed, ParameterSet(at::kFloat));
  if (file.has_metadata("quantization"))
    content.metadata["quantization"] = file.metadata("quantization");
  const auto shapes = whole.make_model(at::kFloat, at::kMeta);
  const ops::Linear& output = shapes->output_layer();
  for (const ops::Parameter& parameter : shapes->parameters().all()) {
    const KeptIds* rows = &parameter == &shapes->embeddings(Side::source) ? &kept.source : nullptr;
    if (&parameter == &shapes->embeddings(Side::target) || &parameter == output.weight ||
        &parameter == output.bias)
      rows = &kept.target;
    for (const std::string& name : tensors_of_weight(file, stored_weight_name(parameter.name)))
      content.streams.emplace_back(
          name, rows == nullptr ? file.stream(name) : kept_rows(file.stream(name), *rows));
  }
  return content;
}

}  // namespace onmt
