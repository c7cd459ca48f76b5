// M2M-100 and NLLB-200: one class, with a norm before each sublayer and fairseq's sinusoids.
// M2M-100 gives SentencePiece's pieces the ids of a vocab.json, and NLLB has a tokenizer.json.

#include <fmt/format.h>

#include "onmt/formats/huggingface/bart_layout.h"
#include "onmt/formats/huggingface/families.h"
#include "onmt/formats/huggingface/folder_tokenizer.h"

namespace onmt {
namespace {

constexpr std::int64_t kFirstFairseqPosition = 2;

// Their ids follow those of vocab.json, in this order.
constexpr std::string_view kM2mLanguages =
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu "
    "ha "
    "he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my "
    "ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz "
    "vi wo xh yi yo zh zu";

ModelSpec read_m2m_spec(const ModelConfig& config) {
  config.require("pad_token_id", 1, 1);  // Positions count from the id after it.
  ModelSpec spec = read_bart_sizes(config, "relu");
  spec.position_kind = PositionKind::concatenated;
  spec.first_position = kFirstFairseqPosition;
  spec.scales_embeddings = config.boolean("scale_embedding", true);
  spec.output_bias = false;
  return spec;
}

Json write_m2m_config(const ModelSpec& spec) {
  const bool fits = spec.position_kind == PositionKind::concatenated &&
                    spec.first_position == kFirstFairseqPosition && spec.norm.is_pre() &&
                    !spec.embedding_norm && !spec.output_bias;
  return fits ? write_bart_sizes(spec) : Json();
}

std::map<std::string, at::Tensor> m2m_tensors(const Model& model) {
  auto tensors = bart_tensors(model);
  tensors.erase("final_logits_bias");
  return tensors;
}

FolderTokenizer read_m2m_tokenizer(ModelFolder& folder, std::int64_t rows) {
  folder.read_optional("tokenizer_config.json").require("language_codes", "m2m100", "m2m100");
  FolderTokenizer tokenizer{.model = folder.read_sentence_piece("sentencepiece.bpe.model"),
                            .tokens = folder.read_token_ids("vocab.json", rows)};
  for_each_token(kM2mLanguages, [&](std::string_view code) {
    tokenizer.tokens.push_back(fmt::format("__{}__", code));
  });
  tokenizer.find_languages("__[a-z]{2,3}__");
  tokenizer.options.tag_style = name_of(TagStyle::language_first);
  return tokenizer;
}

FolderTokenizer read_nllb_tokenizer(ModelFolder& folder) {
  const ModelConfig settings = folder.read_optional("tokenizer_config.json");
  const auto id_map = [&](Tokens pieces) {
    Tokens tokens = with_fairseq_specials(std::move(pieces));
    Tokens languages = settings.texts("additional_special_tokens");
    if (languages.empty())
      languages =
          folder.read_optional("special_tokens_map.json").texts("additional_special_tokens");
    append_tokens(join_tokens(languages) + " <mask>", tokens);
    return tokens;
  };
  FolderTokenizer tokenizer =
      read_tokenizer_json_or_pieces(folder, "sentencepiece.bpe.model", id_map);
  tokenizer.find_languages("[a-z]{3}_[A-Z][a-z]{3}");
  tokenizer.options.tag_style =
      name_of(settings.boolean("legacy_behaviour", false) ? TagStyle::language_last
                                                          : TagStyle::language_first);
  return tokenizer;
}

ImportedModel import_m2m(ModelFolder& folder, ModelSpec spec) {
  ForeignWeights weights = folder.read_weights();
  complete_bart_names(weights);
  const std::int64_t rows = bart_table_names().rows(weights);
  FolderTokenizer tokenizer =
      folder.has("vocab.json") ? read_m2m_tokenizer(folder, rows) : read_nllb_tokenizer(folder);
  return import_bart_layout(folder, weights,
                            describe_published(folder, spec, std::move(tokenizer), rows));
}

}  // namespace

const ModelFamily kM2m100Family{.model_type = "m2m_100",
                                .model_class = "M2M100ForConditionalGeneration",
                                .read_spec = read_m2m_spec,
                                .read = import_m2m,
                                .write_config = write_m2m_config,
                                .tensors = m2m_tensors};

}  // namespace onmt
