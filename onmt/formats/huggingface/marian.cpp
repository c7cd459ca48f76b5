// OPUS-MT as Transformers holds it: a norm after each sublayer, Marian's sinusoids, a SentencePiece
// model for each side, and a padding token that was added after training.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "onmt/formats/huggingface/bart_layout.h"
#include "onmt/formats/huggingface/families.h"
#include "onmt/formats/huggingface/folder_tokenizer.h"
#include "onmt/formats/marian/marian_pipeline.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

ModelSpec read_marian_spec(const ModelConfig& config) {
  config.require("scale_embedding", false, true);
  config.require("static_position_embeddings", true, true);
  for (const char* key : {"normalize_before", "normalize_embedding", "add_final_layer_norm"})
    config.require(key, false, false);
  ModelSpec spec = read_bart_sizes(config, "gelu");
  spec.position_kind = PositionKind::marian;
  spec.share_embeddings = config.boolean("share_encoder_decoder_embeddings", true);
  spec.tie_output = config.boolean("tie_word_embeddings", true);
  spec.norm.position = NormPosition::post;
  return spec;
}

// Some published folders hold an output layer that should be the tied table, and is not. Marian
// used the table. Transformers 5 ties nothing at all without tie_word_embeddings, and then saves
// every table.
void settle_marian_tables(ForeignWeights& weights, ModelSpec& spec) {
  const TableNames tables = bart_table_names();
  ModelSpec found = spec;
  tables.find_ties(weights, found);
  if (!spec.tie_output) {
    spec.share_embeddings = spec.share_embeddings && found.share_embeddings;
  } else if (!found.tie_output) {
    log::warning("{} differs from the table that it is tied to; the table is used",
                 TableNames::kOutput);
    weights.pass_over(TableNames::kOutput);
  }
}

// Reads a vocab.json for an embedding table of that many rows. The padding token gets our name for
// it, <blank>. A list that only the source has need not agree with the ids of config.json.
Vocabulary read_marian_vocabulary(ModelFolder& folder, const char* name, std::int64_t rows,
                                  bool is_of_target) {
  const std::string path = (folder.path() / name).string();
  Tokens tokens = folder.read_token_ids(name, rows);
  tokens.resize(static_cast<std::size_t>(rows));
  if (const std::size_t fillers = name_fillers(tokens); fillers > 0)
    log::warning("{} has no token for {} of the model's {} ids; they get fillers", path, fillers,
                 rows);
  const auto id = [&](std::string_view token) {
    if (const TokenId found = find_token(tokens, token); found >= 0) return found;
    throw DataError(fmt::format("{} lacks the token {}", path, token));
  };
  SpecialIds specials{.unknown = id("<unk>"), .end = id("</s>")};
  specials.padding = specials.start = find_token(tokens, "<pad>", specials.unknown);
  if (is_of_target) {
    const ModelConfig config = folder.read_config();
    const auto stated = [&](const char* key) {
      return static_cast<TokenId>(config.integer(key, 0, INT32_MAX));
    };
    specials.start = stated("decoder_start_token_id");
    if (stated("eos_token_id") != specials.end || stated("pad_token_id") != id("<pad>") ||
        specials.start >= rows) {
      throw DataError(
          fmt::format("eos_token_id, pad_token_id and decoder_start_token_id are {}, {} and {}, "
                      "but {} has </s> at {} and <pad> at {}, of {} ids",
                      stated("eos_token_id"), stated("pad_token_id"), specials.start, path,
                      specials.end, specials.padding, rows));
    }
  }
  std::ranges::replace(tokens, std::string("<pad>"), std::string(kSpecialTokens[1]));
  return Vocabulary(std::move(tokens), specials);
}

Vocabularies read_marian_vocabularies(ModelFolder& folder, const ModelSpec& spec,
                                      const ForeignWeights& weights) {
  const bool has_two =
      folder.has("tokenizer_config.json")
          ? folder.read_optional("tokenizer_config.json").scalar("separate_vocabs") == true
          : folder.has("target_vocab.json");
  if (has_two && spec.share_embeddings) {
    throw UsageError(
        fmt::format("{} has separate_vocabs and share_encoder_decoder_embeddings, which cannot be "
                    "imported together",
                    folder.path().string()));
  }
  const auto rows = [&](Side side) {
    return weights.rows_of(
        weights.first_stored(bart_table_names().names_of(spec, stack_name(side))));
  };
  const Vocabulary source =
      read_marian_vocabulary(folder, "vocab.json", rows(Side::source), !has_two);
  return {source,
          has_two ? read_marian_vocabulary(folder, "target_vocab.json", rows(Side::target), true)
                  : source};
}

ImportedModel import_marian(ModelFolder& folder, ModelSpec spec) {
  ForeignWeights weights = folder.read_weights();
  settle_marian_tables(weights, spec);
  ModelDescription description{.options = spec,
                               .vocabularies = read_marian_vocabularies(folder, spec, weights),
                               .search = read_search_defaults(folder, /*opening=*/0)};
  description.pipeline = marian_pipeline(
      {folder.read_sentence_piece("source.spm"), folder.read_sentence_piece("target.spm")},
      description.vocabularies.source);
  ImportedWeights values =
      imported_weights(description, [&](const ParameterName& name, at::IntArrayRef shape) {
        return name.part == "embeddings" ? bart_table_names().take(weights, spec, name.stack, shape)
                                         : take_bart_weight(weights, name, shape);
      });
  for (const Side side : kSides) {
    weights.take_positions(fmt::format("model.{}.embed_positions.weight", stack_name(side)),
                           spec.hidden_size, spec.position_kind);
  }
  weights.require_all_taken();
  return {.description = std::move(description),
          .weights = std::move(values),
          .inputs = folder.inputs()};
}

Json write_marian_config(const ModelSpec& spec) {
  Json config = spec.has_sinusoids() && !spec.norm.is_pre() && !spec.embedding_norm
                    ? write_bart_sizes(spec)
                    : Json();
  if (!config.is_null()) config["share_encoder_decoder_embeddings"] = spec.share_embeddings;
  return config;
}

std::map<std::string, at::Tensor> marian_tensors(const Model& model) {
  auto tensors = bart_tensors_with_sinusoids(model);
  if (!model.spec().share_embeddings) tensors.erase(bart_table_names().shared);
  return tensors;
}

}  // namespace

const ModelFamily kMarianFamily{.model_type = "marian",
                                .model_class = "MarianMTModel",
                                .read_spec = read_marian_spec,
                                .read = import_marian,
                                .write_config = write_marian_config,
                                .tensors = marian_tensors};

}  // namespace onmt
