#include "onmt/formats/huggingface/marian.h"

#include <ATen/ops/zeros.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/formats/torch/safetensors.h"
#include "onmt/formats/torch/torch_file.h"
#include "onmt/formats/foreign_weights.h"
#include "onmt/formats/huggingface/marian_vocabulary.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

constexpr const char* kSharedTable = "model.shared.weight";
constexpr const char* kOutputWeight = "lm_head.weight";

// Theirs by ours, within a layer. Several are stacked by rows.
const std::map<std::string_view, std::string_view>& part_names() {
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
Tokens table_names(const ModelSpec& options, const std::string& stack) {
  Tokens names{own_table(stack)};
  if (options.share_embeddings) names = {kSharedTable, own_table("encoder"), own_table("decoder")};
  if (options.tie_output && stack != "encoder") names.emplace_back(kOutputWeight);
  return names;
}

std::int64_t table_rows(const ForeignWeights& weights, const ModelSpec& options, Side side) {
  const Tokens names = table_names(options, options.share_embeddings ? "" : stack_name(side));
  const auto found =
      std::ranges::find_if(names, [&](const std::string& name) { return weights.has(name); });
  return weights.rows_of(found == names.end() ? names.front() : *found);
}

at::Tensor value_of(ForeignWeights& weights, const ParameterName& name, at::IntArrayRef shape,
                    const ModelSpec& options) {
  if (name.part == "embeddings") return weights.take_tied(table_names(options, name.stack), shape);
  if (name.part == "generator") {
    if (name.kind == "weight") return weights.take(kOutputWeight, shape);
    if (!weights.has("final_logits_bias")) return at::zeros(shape);  // As in Transformers.
    return weights.take("final_logits_bias", {1, shape[0]}).squeeze(0);
  }
  Tokens names = split_tokens(part_names().at(name.part));
  for (std::string& each : names)
    each = fmt::format("model.{}.layers.{}.{}.{}", name.stack, name.layer, each, name.kind);
  return weights.take_stacked(names, shape);
}

class Importer {
 public:
  explicit Importer(Path folder) : folder_(std::move(folder)) {}

  ImportedModel run() {
    MarianConfig config = read_marian_config(input("config.json"));
    ForeignWeights weights = read_weights();
    ModelSpec& options = config.options;
    // Transformers 5 ties nothing at all without tie_word_embeddings, and then saves every table.
    if (options.share_embeddings && !options.tie_output && has_own_tables(weights, options))
      options.share_embeddings = false;
    ModelDescription description{.options = options,
                                 .vocabularies = read_vocabularies(config, weights)};
    description.pipeline = read_pipeline(description.vocabularies.source);
    auto model = filled_model(description, [&](const std::string& name, at::IntArrayRef shape) {
      return value_of(weights, ParameterName(name), shape, options);
    });
    for (const Side side : kSides) {
      weights.take_positions(fmt::format("model.{}.embed_positions.weight", stack_name(side)),
                             options.hidden_size, options.sinusoid_order);
    }
    weights.require_all_taken();
    return {.description = std::move(description), .model = std::move(model), .inputs = inputs_};
  }

 private:
  Path input(const char* name) {
    if (path_exists(folder_ / name)) return inputs_.emplace_back(folder_ / name);
    throw UsageError(
        fmt::format("model: {} has no {}; give the whole Hugging Face folder of an OPUS-MT model",
                    folder_.string(), name));
  }

  ForeignWeights read_weights() {
    if (path_exists(folder_ / "model.safetensors")) {
      const Path path = input("model.safetensors");
      StoredTensors tensors = read_safetensors(path);
      return {std::move(tensors), path.string(), file_size(path)};
    }
    if (!path_exists(folder_ / "pytorch_model.bin")) {
      throw UsageError(fmt::format("model: {} has neither model.safetensors nor pytorch_model.bin",
                                   folder_.string()));
    }
    const Path path = input("pytorch_model.bin");
    const TorchFile file(path);
    return {file.tensors(file.root()), path.string(), file_size(path)};
  }

  // If so, the shared table is of no use to the model, and counts as taken.
  static bool has_own_tables(ForeignWeights& weights, const ModelSpec& options) {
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

  bool has_two_vocabularies() {
    if (!path_exists(folder_ / "tokenizer_config.json"))
      return path_exists(folder_ / "target_vocab.json");
    const Json tokenizer = read_json_mapping(input("tokenizer_config.json"));
    return tokenizer.contains("separate_vocabs") && tokenizer["separate_vocabs"] == true;
  }

  Vocabularies read_vocabularies(const MarianConfig& config, const ForeignWeights& weights) {
    const bool has_two = has_two_vocabularies();
    if (has_two && config.options.share_embeddings) {
      throw UsageError(fmt::format(
          "{} has separate_vocabs and share_encoder_decoder_embeddings, which cannot be imported "
          "together",
          folder_.string()));
    }
    const auto read = [&](const char* name, Side side, const MarianConfig* specials) {
      return read_marian_vocabulary(input(name), table_rows(weights, config.options, side),
                                    specials);
    };
    const Vocabulary source = read("vocab.json", Side::source, has_two ? nullptr : &config);
    return {source, has_two ? read("target_vocab.json", Side::target, &config) : source};
  }

  SharedSubwordModel read_subwords(const char* name) {
    const Path path = input(name);
    open_foreign_file(path);
    return load_subword_model(SubwordType::sentencepiece, path);
  }

  PipelineSettings read_pipeline(const Vocabulary& source) {
    PipelineSettings pipeline{
        .transforms = {std::string(kMarian)},
        .tags = language_tags(source),
        .subword_types = {SubwordType::sentencepiece, SubwordType::sentencepiece},
        .subword_models = {read_subwords("source.spm"), read_subwords("target.spm")},
        .ends_source = true};
    auto& models = pipeline.subword_models;
    if (models.target->bytes() == models.source->bytes()) models.target = models.source;
    if (pipeline.tags.empty()) return pipeline;
    pipeline.transforms.emplace_back(kPrefix);  // Empty, until src_prefix gives a tag.
    log::info("Name the target language at the start of each line, or with -src_prefix: {}",
              fmt::join(pipeline.tags, " "));
    return pipeline;
  }

  Path folder_;
  std::vector<Path> inputs_;
};

}  // namespace

ImportedModel import_marian(const Path& folder) {
  return Importer(folder).run();
}

}  // namespace onmt
