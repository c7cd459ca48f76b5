// BART, mBART and mBART-50: learned positions and a norm on the embeddings. BART has a norm after
// each sublayer and byte-level BPE. mBART has one before each, and language tokens.

#include "onmt/formats/huggingface/bart_layout.h"
#include "onmt/formats/huggingface/families.h"
#include "onmt/formats/huggingface/folder_tokenizer.h"
#include "transforms/subwords/json_conversion.h"

namespace onmt {
namespace {

// In the order of their ids. mBART has the first 25, and mBART-50 all.
constexpr std::string_view kMbartLanguages =
    "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT "
    "lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL "
    "hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN "
    "th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI";
constexpr std::size_t kFirstMbartLanguages = 25;

template <NormPosition kNorms>
ModelSpec read_bart_spec(const ModelConfig& config) {
  ModelSpec spec = read_bart_sizes(config, "gelu");
  spec.position_kind = PositionKind::learned;
  spec.learned_positions = config.width("max_position_embeddings");
  spec.scales_embeddings = config.boolean("scale_embedding", false);
  spec.embedding_norm = true;
  spec.norm.position = kNorms;
  return spec;
}

template <NormPosition kNorms>
Json write_bart_config(const ModelSpec& spec) {
  const bool fits = spec.learns_positions() && spec.embedding_norm && spec.norm.position == kNorms;
  return fits ? write_bart_sizes(spec) : Json();
}

ImportedModel import_bart(ModelFolder& folder, ModelSpec spec) {
  ForeignWeights weights = folder.read_weights();
  complete_bart_names(weights);
  FolderTokenizer tokenizer =
      folder.has("tokenizer.json") ? read_tokenizer_json(folder) : read_byte_level_bpe(folder);
  tokenizer.options.tag_style = name_of(TagStyle::bos);
  return import_bart_layout(
      folder, weights,
      describe_published(folder, spec, std::move(tokenizer), bart_table_names().rows(weights)));
}

ImportedModel import_mbart(ModelFolder& folder, ModelSpec spec) {
  ForeignWeights weights = folder.read_weights();
  complete_bart_names(weights);
  const std::int64_t rows = bart_table_names().rows(weights);
  const auto id_map = [&](Tokens pieces) {
    Tokens languages = split_tokens(kMbartLanguages);
    Tokens tokens = with_fairseq_specials(std::move(pieces));
    if (std::cmp_less(rows, tokens.size() + languages.size()))
      languages.resize(kFirstMbartLanguages);
    append_tokens(join_tokens(languages) + " <mask>", tokens);
    return tokens;
  };
  FolderTokenizer tokenizer =
      read_tokenizer_json_or_pieces(folder, "sentencepiece.bpe.model", id_map);
  tokenizer.find_languages("[a-z]{2}_[A-Z]{2}");
  const Json named = folder.read_optional("tokenizer_config.json").scalar("tokenizer_class", "");
  const bool is_50 = named.dump().find("MBart50") != std::string::npos ||
                     tokenizer.options.language_tokens.size() > 2 * kFirstMbartLanguages;
  tokenizer.options.tag_style =
      name_of(is_50 ? TagStyle::language_first : TagStyle::language_starts);
  return import_bart_layout(folder, weights,
                            describe_published(folder, spec, std::move(tokenizer), rows));
}

}  // namespace

const ModelFamily kBartFamily{.model_type = "bart",
                              .model_class = "BartForConditionalGeneration",
                              .read_spec = read_bart_spec<NormPosition::post>,
                              .read = import_bart,
                              .write_config = write_bart_config<NormPosition::post>,
                              .tensors = bart_tensors};

const ModelFamily kMbartFamily{.model_type = "mbart",
                               .model_class = "MBartForConditionalGeneration",
                               .read_spec = read_bart_spec<NormPosition::pre>,
                               .read = import_mbart,
                               .write_config = write_bart_config<NormPosition::pre>,
                               .tensors = bart_tensors};

}  // namespace onmt
