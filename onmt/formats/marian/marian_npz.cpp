#include "onmt/formats/marian/marian_npz.h"

#include <ATen/ops/full.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/line_reader.h"
#include "data/options/yaml.h"
#include "onmt/formats/marian/marian_pipeline.h"
#include "onmt/formats/torch/numpy_file.h"
#include "transforms/subwords/json_conversion.h"

namespace onmt {
namespace {

constexpr std::size_t kMostYamlBytes = 32 << 20;

// One of Marian's YAML files of options. A list's items are joined by spaces.
class MarianOptions {
 public:
  MarianOptions(const std::string& text, Path origin) : origin_(std::move(origin)) {
    Faults faults;
    for (const yaml::Entry& entry : yaml::parse_document(text, origin_, faults))
      values_[entry.key] = entry.value.words().value_or(Words());
    faults.throw_if_any();
  }

  [[nodiscard]] Words list(const std::string& key) const {
    return values_.contains(key) ? values_.at(key) : Words();
  }
  [[nodiscard]] std::string text(const std::string& key) const { return join_tokens(list(key)); }
  [[nodiscard]] bool is_on(const std::string& key) const { return text(key) == "true"; }
  [[nodiscard]] std::int64_t size(const std::string& key, std::int64_t most) const {
    const auto number = parse_number<std::int64_t>(text(key));
    if (!number || *number < 1 || *number > most) refuse(key);
    return *number;
  }
  // An option that is absent or empty is as good as any of them.
  void require_among(const std::string& key, std::initializer_list<std::string_view> values) const {
    if (!text(key).empty() && std::ranges::count(values, text(key)) == 0) refuse(key);
  }
  [[noreturn]] void refuse(const std::string& key) const {
    throw UsageError(fmt::format("{}: {} is '{:.80}', which this release cannot import",
                                 origin_.string(), key, text(key)));
  }

 private:
  Path origin_;
  std::map<std::string, Words> values_;
};

ModelSpec read_npz_spec(const MarianOptions& options) {
  options.require_among("type", {"transformer"});
  options.require_among("transformer-decoder-autoreg", {"self-attention"});
  options.require_among("transformer-ffn-activation", {"swish", "relu"});
  options.require_among("transformer-attention-mask", {"default"});
  options.require_among("transformer-ffn-depth", {"2"});
  options.require_among("transformer-decoder-ffn-depth", {"0", "2"});
  options.require_among("transformer-decoder-dim-ffn", {"0", options.text("transformer-dim-ffn")});
  options.require_among("transformer-postprocess-emb", {"d"});
  for (const char* key :
       {"transformer-no-projection", "transformer-no-affine", "transformer-no-bias",
        "transformer-tied-layers", "transformer-train-position-embeddings",
        "transformer-disable-position-embeddings", "right-left", "ulr"})
    options.require_among(key, {"false"});
  // The letters are steps: dropout, adding the residual, and the norm.
  const auto steps = [&](const char* key) { return replace_all(options.text(key), "d", ""); };
  // Marian's pre-norm computes something other than ours, so only its usual post-norm is taken.
  for (const auto& [key, only] : {std::pair("transformer-preprocess", ""),
                                  {"transformer-postprocess", "an"},
                                  {"transformer-postprocess-top", ""}}) {
    if (steps(key) != only) options.refuse(key);
  }
  const bool ties_all = options.is_on("tied-embeddings-all");
  return {.encoder_layers = options.size("enc-depth", 1000),
          .decoder_layers = options.size("dec-depth", 1000),
          .hidden_size = options.size("dim-emb", 1 << 20),
          .absolute_positions = true,
          .position_kind =
              PositionKind::concatenated,  // Transformers spaces its frequencies otherwise.
          .share_embeddings = ties_all || options.is_on("tied-embeddings-src"),
          .tie_output = ties_all || options.is_on("tied-embeddings"),
          .attention = {.heads = options.size("transformer-heads", 1 << 20),
                        .has_bias = true,
                        .has_output_bias = true},
          .norm = {.position = NormPosition::post},
          .feed_forward = {.width = options.size("transformer-dim-ffn", 1 << 20),
                           .activation = options.text("transformer-ffn-activation") == "relu"
                                             ? Activation::relu
                                             : Activation::swish,
                           .has_bias = true}};
}

// The files that a decoder.yml lists under the key. They lie beside it, or else where it says.
std::vector<Path> listed_files(const Path& listing, const std::string& key,
                               std::vector<Path>& inputs) {
  std::vector<Path> files;
  for (const Path named :
       MarianOptions(read_text_file(inputs.emplace_back(listing), kMostYamlBytes), listing)
           .list(key)) {
    const Path beside = folder_of(listing) / named.filename();
    files.push_back(path_exists(beside) ? beside : folder_of(listing) / named);
  }
  return files;
}

BothSides<Path> find_vocabularies(const Path& model, const BothSides<Path>& given,
                                  std::vector<Path>& inputs) {
  if (!given.source.empty())
    return {given.source, given.target.empty() ? given.source : given.target};
  for (const Path& listing :
       {with_suffix(model, ".decoder.yml"), folder_of(model) / "decoder.yml"}) {
    if (!path_exists(listing)) continue;
    const std::vector<Path> files = listed_files(listing, "vocabs", inputs);
    if (files.size() == 2) return {files[0], given.target.empty() ? files[1] : given.target};
  }
  throw UsageError(
      fmt::format("no decoder.yml beside {} names its two vocabularies; give them to onmt-model "
                  "import as -src_vocab and -tgt_vocab",
                  model.string()));
}

// Marian cuts a longer vocabulary to the model's rows.
Tokens read_marian_tokens(const Path& path, std::int64_t rows) {
  require_readable(path, "vocabulary");
  Tokens tokens;
  if (path.extension() == ".spm") {
    tokens = sentence_piece_tokens(*load_subword_model(SubwordType::sentencepiece, path));
  } else if (path.extension() == ".yml" || path.extension() == ".yaml" ||
             path.extension() == ".json") {
    const auto entries = yaml::parse_scalar_mapping(read_text_file(path, kMostYamlBytes), path);
    tokens.resize(entries.size());
    for (const auto& [token, text] : entries) {
      const std::size_t id = parse_number<std::size_t>(text).value_or(SIZE_MAX);
      if (id >= 2 * entries.size())
        throw DataError(fmt::format("{}: '{:.80}' has no usable id", path.string(), token));
      tokens.resize(std::max(tokens.size(), id + 1));
      tokens[id] = token;
    }
  } else {
    LineReader reader(File::open(path));
    for (std::string_view line; reader.next(line);) tokens.emplace_back(line);
  }
  if (std::cmp_greater(rows, 2 * tokens.size())) {
    throw DataError(fmt::format("{} has {} tokens and the model has {}, so it is another model's",
                                path.string(), tokens.size(), rows));
  }
  tokens.resize(static_cast<std::size_t>(rows));
  name_fillers(tokens);
  return tokens;
}

// Marian's decoder starts from a vector of zeros. Here that is the row of a token added at the end.
Vocabulary with_start_token(Tokens tokens, const Path& path) {
  const auto added = static_cast<TokenId>(tokens.size());
  const SpecialIds specials{.unknown = find_token(tokens, "<unk>"),
                            .padding = added,
                            .start = added,
                            .end = find_token(tokens, "</s>")};
  if (specials.unknown < 0 || specials.end < 0)
    throw DataError(fmt::format("{} lacks <unk> or </s>", path.string()));
  tokens.emplace_back(kSpecialTokens[1]);
  name_fillers(tokens);
  return Vocabulary(std::move(tokens), specials);
}

// A vocabulary that is a SentencePiece model is the tokenizer too. OPUS-MT keeps one for each side.
PipelineSettings npz_pipeline(const ImportOptions& options, const Path& model,
                              const BothSides<Path>& vocabularies, const Vocabulary& source,
                              std::vector<Path>& inputs) {
  BothSides<Path> files = options.overrides.subword_models;
  for (const Side side : kSides) {
    if (files[side].empty() && side == Side::target)
      files.target = options.overrides.subword_models.source;
    if (files[side].empty() && vocabularies[side].extension() == ".spm")
      files[side] = vocabularies[side];
    const Path beside = folder_of(model) / (side == Side::source ? "source.spm" : "target.spm");
    if (files[side].empty() && path_exists(beside)) files[side] = beside;
  }
  if (files.source.empty() || files.target.empty()) return {.ends_source = true};
  inputs.insert(inputs.end(), {files.source, files.target});
  return marian_pipeline(
      load_subword_files({{.type = SubwordType::sentencepiece, .model = files.source},
                          {.type = SubwordType::sentencepiece, .model = files.target}}),
      source);
}

std::string npz_table_name(const ModelSpec& spec, const std::string& stack) {
  return spec.share_embeddings ? "Wemb" : stack + "_Wemb";
}

// A table or the output's bias, with one more row of that value.
TensorStream with_start_row(TensorStream table, double value) {
  std::vector<std::int64_t> shape = table.shape;
  shape[0] = 1;
  TensorStream row = TensorStream::of(at::full(shape, value, table.type));
  return stacked_rows({std::move(table), std::move(row)});
}

// Their matrices are [in, out], and their vectors [1, out].
TensorStream take_turned(ForeignWeights& weights, const std::string& name, at::IntArrayRef shape) {
  if (shape.size() == 2)
    return TensorStream::of(weights.take(name, {shape[1], shape[0]}).whole().t());
  TensorStream values = weights.take(name, {1, shape[0]});
  values.shape = shape.vec();
  return values;
}

TensorStream npz_value_of(ForeignWeights& weights, const ParameterName& name, at::IntArrayRef shape,
                          const ModelSpec& spec) {
  const bool is_bias = name.kind == "bias";
  if (name.part == "embeddings")
    return with_start_row(weights.take(npz_table_name(spec, name.stack), {shape[0] - 1, shape[1]}),
                          0);
  if (name.part == "generator") {
    constexpr double kRuledOut = -1e4;
    if (is_bias)
      return with_start_row(take_turned(weights, "decoder_ff_logit_out_b", {shape[0] - 1}),
                            kRuledOut);
    const std::array size{shape[0] - 1, shape[1]};
    return with_start_row(weights.has("decoder_ff_logit_out_W")
                              ? take_turned(weights, "decoder_ff_logit_out_W", size)
                              : weights.take("decoder_ff_logit_out_Wt", size),
                          0);
  }
  const std::string norm = is_bias ? "ln_bias" : "ln_scale";
  // * is W or b. Where there are several, ours stacks them by rows.
  static const std::map<std::string_view, std::string_view> parts{
      {"self_attention.norm", "self_Wo_"},
      {"self_attention.query_key_value", "self_*q self_*k self_*v"},
      {"self_attention.output", "self_*o"},
      {"cross_attention.norm", "context_Wo_"},
      {"cross_attention.query", "context_*q"},
      {"cross_attention.key_value", "context_*k context_*v"},
      {"cross_attention.output", "context_*o"},
      {"feed_forward.norm", "ffn_ffn_"},
      {"feed_forward.inner", "ffn_*1"},
      {"feed_forward.outer", "ffn_*2"}};
  const Tokens names = split_tokens(replace_all(parts.at(name.part), "*", is_bias ? "b" : "W"));
  const std::string ending = name.part.ends_with(".norm") ? norm : "";
  std::vector<std::int64_t> part_shape = shape.vec();
  part_shape[0] /= std::ssize(names);
  std::vector<TensorStream> stacked;
  for (const std::string& each : names)
    stacked.push_back(take_turned(
        weights, fmt::format("{}_l{}_{}{}", name.stack, std::stoi(name.layer) + 1, each, ending),
        part_shape));
  return stacked_rows(std::move(stacked));
}

}  // namespace

bool is_marian_model(const Path& path) {
  return path.extension() == ".npz" ||
         (path_exists(path / "decoder.yml") && !path_exists(path / "config.json"));
}

ImportedModel import_marian_npz(const ImportOptions& options) {
  if (options.overrides.transforms || options.overrides.subword_vocabularies != BothSides<Path>())
    throw UsageError("transforms and subword_vocab are for OpenNMT-py and Eole; remove them");
  std::vector<Path> inputs;
  Path path = options.model;
  if (path.extension() != ".npz") {
    const std::vector<Path> models = listed_files(path / "decoder.yml", "models", inputs);
    if (models.size() != 1)
      throw UsageError(
          fmt::format("{} lists {} models; give one .npz file", inputs[0].string(), models.size()));
    path = models[0];
  }
  const NumpyFile file(inputs.emplace_back(path));
  const ModelSpec spec = read_npz_spec(MarianOptions(file.text("special:model.yml"), path));
  if (const std::string reason = spec.contradiction(); !reason.empty())
    throw UsageError(fmt::format("{} has impossible sizes: {}", path.string(), reason));
  ForeignWeights weights(file.tensors(), path.string(), file_size(path));
  weights.pass_over("special:model.yml");
  const BothSides<Path> files = find_vocabularies(path, options.overrides.vocabularies, inputs);
  const auto read = [&](Side side) {
    const Path& listed = inputs.emplace_back(files[side]);
    return with_start_token(
        read_marian_tokens(listed, weights.rows_of(npz_table_name(spec, stack_name(side)))),
        listed);
  };
  ModelDescription description{.options = spec,
                               .vocabularies = {read(Side::source), read(Side::target)}};
  if (spec.share_embeddings && description.vocabularies.source != description.vocabularies.target)
    throw DataError(fmt::format("{} ties its embeddings, but has two vocabularies", path.string()));
  description.pipeline =
      npz_pipeline(options, path, files, description.vocabularies.source, inputs);
  ImportedWeights values =
      imported_weights(description, [&](const ParameterName& name, at::IntArrayRef shape) {
        return npz_value_of(weights, name, shape, spec);
      });
  weights.require_all_taken();
  return {.description = std::move(description),
          .weights = std::move(values),
          .inputs = std::move(inputs)};
}

}  // namespace onmt
