#include <ATen/ops/zeros.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "data/base/errors.h"
#include "onmt/formats/huggingface/families.h"
#include "onmt/formats/huggingface/model_folder.h"
#include "onmt/log/log.h"
#include "transforms/tokenizers/tokenizers.h"

namespace onmt {
namespace {

struct MarianConfig {
  ModelSpec options;
  // Ids in the target's vocabulary.
  TokenId padding = 0;
  TokenId start = 0;
  TokenId end = 0;
};

Activation activation_of(const ModelConfig& config) {
  const Json name = config.scalar("activation_function");
  if (name == "swish" || name == "silu") return Activation::swish;
  if (name == "relu") return Activation::relu;
  if (name == "gelu") return Activation::gelu;
  config.refuse("activation_function", name.dump(), "must be swish, silu, relu or gelu");
}

MarianConfig read_marian_config(const ModelConfig& config) {
  constexpr std::int64_t kMostLayers = 1000;
  constexpr std::int64_t kWidest = 1 << 20;
  // Our models have such a size once, and theirs for each stack.
  const auto of_both = [&](const std::string& name) {
    const std::int64_t size = config.integer("encoder_" + name, 1, kWidest);
    if (const std::int64_t other = config.integer("decoder_" + name, 1, kWidest); other != size)
      config.refuse("decoder_" + name, std::to_string(other), "must equal encoder_" + name);
    return size;
  };
  config.require("scale_embedding", false, true);
  config.require("static_position_embeddings", true, true);
  for (const char* key : {"normalize_before", "normalize_embedding", "add_final_layer_norm"})
    config.require(key, false, false);
  const ModelSpec options{
      .encoder_layers = config.integer("encoder_layers", 1, kMostLayers),
      .decoder_layers = config.integer("decoder_layers", 1, kMostLayers),
      .hidden_size = config.integer("d_model", 1, kWidest),
      .sinusoidal_positions = true,
      .sinusoid_order = SinusoidOrder::marian,
      .share_embeddings = config.boolean("share_encoder_decoder_embeddings", true),
      .tie_output = config.boolean("tie_word_embeddings", true),
      .attention = {.heads = of_both("attention_heads"), .has_bias = true, .has_output_bias = true},
      .norm = {.position = NormPosition::post, .epsilon = 1e-5},
      .feed_forward = {
          .width = of_both("ffn_dim"), .activation = activation_of(config), .has_bias = true}};
  if (const std::string reason = options.contradiction(); !reason.empty())
    throw UsageError(fmt::format("{} has impossible sizes: {}", config.name(), reason));
  const auto id = [&](const char* key) {
    return static_cast<TokenId>(config.integer(key, 0, INT32_MAX));
  };
  return {.options = options,
          .padding = id("pad_token_id"),
          .start = id("decoder_start_token_id"),
          .end = id("eos_token_id")};
}

constexpr const char* kSharedTable = "model.shared.weight";
constexpr const char* kOutputWeight = "lm_head.weight";

// Their names by ours, within a layer. Where there are several, ours stacks them by rows.
const std::map<std::string_view, std::string_view>& marian_part_names() {
  static const std::map<std::string_view, std::string_view> names{
      {"self_attention.norm", "self_attn_layer_norm"},
      {"self_attention.query_key_value", "self_attn.q_proj self_attn.k_proj self_attn.v_proj"},
      {"self_attention.output", "self_attn.out_proj"},
      {"cross_attention.norm", "encoder_attn_layer_norm"},
      {"cross_attention.query", "encoder_attn.q_proj"},
      {"cross_attention.key_value", "encoder_attn.k_proj encoder_attn.v_proj"},
      {"cross_attention.output", "encoder_attn.out_proj"},
      {"feed_forward.norm", "final_layer_norm"},
      {"feed_forward.inner", "fc1"},
      {"feed_forward.outer", "fc2"}};
  return names;
}

std::string own_table(const std::string& stack) {
  return fmt::format("model.{}.embed_tokens.weight", stack);
}

// A tied table is saved under any or all of its names. `stack` is empty for the shared one.
Tokens marian_table_names(const ModelSpec& options, const std::string& stack) {
  Tokens names{own_table(stack)};
  if (options.share_embeddings) names = {kSharedTable, own_table("encoder"), own_table("decoder")};
  if (options.tie_output && stack != "encoder") names.emplace_back(kOutputWeight);
  return names;
}

std::int64_t table_rows(const ForeignWeights& weights, const ModelSpec& options, Side side) {
  const Tokens names =
      marian_table_names(options, options.share_embeddings ? "" : stack_name(side));
  const auto found =
      std::ranges::find_if(names, [&](const std::string& name) { return weights.has(name); });
  return weights.rows_of(found == names.end() ? names.front() : *found);
}

// Some published folders hold an output layer that should be the tied table, and is not. Marian
// used the table.
at::Tensor take_table(ForeignWeights& weights, Tokens names, at::IntArrayRef shape) {
  const auto is_stored = [&](const std::string& name) { return weights.has(name); };
  if (std::ranges::count_if(names, is_stored) < 2 || !weights.has(kOutputWeight) ||
      std::erase(names, kOutputWeight) == 0)
    return weights.take_tied(names, shape);
  at::Tensor table = weights.take_tied(names, shape);
  if (!weights.take(kOutputWeight, shape).equal(table))
    log::warning("{} differs from the table that it is tied to; the table is used", kOutputWeight);
  return table;
}

at::Tensor marian_value_of(ForeignWeights& weights, const ParameterName& name,
                           at::IntArrayRef shape, const ModelSpec& options) {
  if (name.part == "embeddings")
    return take_table(weights, marian_table_names(options, name.stack), shape);
  if (name.part == "generator") {
    if (name.kind == "weight") return weights.take(kOutputWeight, shape);
    if (!weights.has("final_logits_bias")) return at::zeros(shape);  // As in Transformers.
    return weights.take("final_logits_bias", {1, shape[0]}).squeeze(0);
  }
  Tokens names = split_tokens(marian_part_names().at(name.part));
  for (std::string& each : names)
    each = fmt::format("model.{}.layers.{}.{}.{}", name.stack, name.layer, each, name.kind);
  return weights.take_stacked(names, shape);
}

// Whether the stacks have different tables. If so, the shared one is unused, and counts as taken.
bool has_own_tables(ForeignWeights& weights, const ModelSpec& options) {
  const std::string source = own_table("encoder");
  const std::string target = own_table("decoder");
  if (!weights.has(source) || !weights.has(target)) return false;
  const auto table = [&](const std::string& name) {
    return weights.take(name, {weights.rows_of(name), options.hidden_size});
  };
  if (table(source).equal(table(target))) return false;
  if (weights.has(kSharedTable)) table(kSharedTable);
  return true;
}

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

// Reads a vocab.json for an embedding table of that many rows. The padding token gets our name for
// it, <blank>. `config` is null for a list that only the source has.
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

// The tokens like >>deu<<, sorted.
Tokens language_tags(const Vocabulary& vocabulary) {
  Tokens tags;
  for (const std::string& token : vocabulary.tokens()) {
    if (token.starts_with(">>") && leading_language_tag(token) == token) tags.push_back(token);
  }
  std::ranges::sort(tags);
  return tags;
}

bool has_two_vocabularies(ModelFolder& folder) {
  if (!folder.has("tokenizer_config.json")) return folder.has("target_vocab.json");
  const Json tokenizer = read_json_mapping(folder.input("tokenizer_config.json"));
  return tokenizer.contains("separate_vocabs") && tokenizer["separate_vocabs"] == true;
}

Vocabularies read_marian_vocabularies(ModelFolder& folder, const MarianConfig& config,
                                      const ForeignWeights& weights) {
  const bool has_two = has_two_vocabularies(folder);
  if (has_two && config.options.share_embeddings) {
    throw UsageError(fmt::format(
        "{} has separate_vocabs and share_encoder_decoder_embeddings, which cannot be imported "
        "together",
        folder.path().string()));
  }
  const auto read = [&](const char* name, Side side, const MarianConfig* specials) {
    return read_marian_vocabulary(folder.input(name), table_rows(weights, config.options, side),
                                  specials);
  };
  const Vocabulary source = read("vocab.json", Side::source, has_two ? nullptr : &config);
  return {source, has_two ? read("target_vocab.json", Side::target, &config) : source};
}

PipelineSettings read_marian_pipeline(ModelFolder& folder, const Vocabulary& source) {
  PipelineSettings pipeline{
      .transforms = {std::string(kMarian)},
      .tags = language_tags(source),
      .subword_types = {SubwordType::sentencepiece, SubwordType::sentencepiece},
      .subword_models = {folder.read_sentence_piece("source.spm"),
                         folder.read_sentence_piece("target.spm")},
      .ends_source = true};
  auto& models = pipeline.subword_models;
  if (models.target->bytes() == models.source->bytes()) models.target = models.source;
  if (pipeline.tags.empty()) return pipeline;
  pipeline.transforms.emplace_back(kPrefix);  // Empty, until src_prefix gives a tag.
  log::info("Name the target language at the start of each line, or with -src_prefix: {}",
            fmt::join(pipeline.tags, " "));
  return pipeline;
}

}  // namespace

ImportedModel import_marian(const ImportOptions& options) {
  ModelFolder folder(options.model);
  MarianConfig config = read_marian_config(folder.read_config());
  ForeignWeights weights = folder.read_weights();
  ModelSpec& spec = config.options;
  // Transformers 5 ties nothing at all without tie_word_embeddings, and then saves every table.
  if (spec.share_embeddings && !spec.tie_output && has_own_tables(weights, spec))
    spec.share_embeddings = false;
  ModelDescription description{.options = spec,
                               .vocabularies = read_marian_vocabularies(folder, config, weights)};
  description.pipeline = read_marian_pipeline(folder, description.vocabularies.source);
  auto model = filled_model(description, [&](const std::string& name, at::IntArrayRef shape) {
    return marian_value_of(weights, ParameterName(name), shape, spec);
  });
  for (const Side side : kSides) {
    weights.take_positions(fmt::format("model.{}.embed_positions.weight", stack_name(side)),
                           spec.hidden_size, spec.sinusoid_order);
  }
  weights.require_all_taken();
  return {
      .description = std::move(description), .model = std::move(model), .inputs = folder.inputs()};
}

}  // namespace onmt
