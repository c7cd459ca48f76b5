#include "onmt/formats/opennmt/opennmt_py.h"

#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/formats/opennmt/run_options.h"
#include "onmt/formats/torch/safetensors.h"
#include "onmt/formats/torch/torch_file.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

// The heads that lambda_align has guided; see ModelDescription.
std::optional<AttentionView> opennmt_guided_attention(const Json& opt, const ModelSpec& spec) {
  const auto number = [&](const char* key, double fallback) {
    return opt.contains(key) && opt[key].is_number() ? opt[key].get<double>() : fallback;
  };
  const double layer = number("alignment_layer", -3);
  const double heads = number("alignment_heads", 0);
  const auto layers = static_cast<double>(spec.decoder_layers);
  // With full_context_alignment, the heads have learned to align only in a second pass that sees
  // the whole target.
  if (spec.rnn || number("lambda_align", 0) <= 0 ||
      opt.value("full_context_alignment", Json()) == true || layer < -layers || layer >= layers ||
      heads < 0 || heads > static_cast<double>(spec.attention.heads))
    return std::nullopt;
  return AttentionView{.layer = std::llround(layer < 0 ? layer + layers : layer),
                       .heads = heads == 0 ? spec.attention.heads : std::llround(heads)};
}

// Looks where training had the file, seen from the working directory and from each folder above the
// checkpoint, and then beside the checkpoint.
Path find_file(const Path& stored, const Path& checkpoint, const std::string& key) {
  const Path beside = std::filesystem::absolute(folder_of(checkpoint)).lexically_normal();
  std::vector<Path> places{stored};
  for (Path folder = beside; folder.has_relative_path(); folder = folder.parent_path())
    places.push_back(folder / stored);
  places.push_back(beside / stored.filename());
  for (const Path& place : places) {
    if (std::error_code missing; is_regular_file(place, missing)) return place;
  }
  throw UsageError(
      fmt::format("{} was trained with {} '{:.200}', which is neither there nor beside it; give "
                  "the file with -{}",
                  checkpoint.string(), key, stored.string(), key));
}

BothSides<Path> find_files(const BothSides<SubwordFile>& trained, Path SubwordFile::* field,
                           const BothSides<Path>& given, const Path& checkpoint) {
  const bool is_model = field == &SubwordFile::model;
  BothSides<Path> found;
  for (const Side side : kSides) {
    const std::string key = side_name(side) + (is_model ? "_subword_model" : "_subword_vocab");
    const Path& stored = trained[side].*field;
    if (is_model ? trained[side].type == SubwordType::none : stored.empty()) {
      if (given[side].empty()) continue;
      throw UsageError(fmt::format("{}: no transform of {} uses one; remove it, or see -transforms",
                                   key, checkpoint.string()));
    }
    if (!given[side].empty()) {
      found[side] = given[side];
    } else if (!found.source.empty() && stored == trained.source.*field) {
      found[side] = found.source;
    } else {
      found[side] = find_file(stored, checkpoint, key);
    }
  }
  return found;
}

// Loads the files that the overrides name, or else those of training, and adds them to `inputs`.
// Throws UsageError for one that is missing, and for an override that no transform uses.
BothSides<SharedSubwordModel> find_subword_models(const BothSides<SubwordFile>& trained,
                                                  const ImportOverrides& overrides,
                                                  const Path& checkpoint,
                                                  std::vector<Path>& inputs) {
  const auto models =
      find_files(trained, &SubwordFile::model, overrides.subword_models, checkpoint);
  const auto lists =
      find_files(trained, &SubwordFile::restriction, overrides.subword_vocabularies, checkpoint);
  BothSides<SubwordFile> files = trained;
  for (const Side side : kSides) {
    files[side].model = models[side];
    files[side].restriction = lists[side];
    inputs.insert(inputs.end(), {models[side], lists[side]});
  }
  auto loaded = load_subword_files(files);
  if (loaded.source) {
    log::info("Using the subword model {}, with {} pieces", models.source.string(),
              loaded.source->pieces().size());
  }
  if (loaded.target && models.target != models.source)
    log::info("Using the subword model {} for the target", models.target.string());
  return loaded;
}

// A checkpoint has no digest of its subword models, so only the vocabulary can tell a wrong one.
void warn_of_other_subwords(const ModelDescription& description) {
  if (description.pipeline.tokenizer().respells_pieces) return;
  for (const Side side : kSides) {
    const SharedSubwordModel& model = description.pipeline.subword_models[side];
    if (!model) continue;
    const Vocabulary& vocabulary = description.vocabularies[side];
    const Tokens pieces = model->pieces();
    const auto known = std::ssize(pieces) -
                       std::ranges::count(vocabulary.encode(pieces), vocabulary.specials().unknown);
    if (2 * known >= std::min<std::int64_t>(std::ssize(pieces), vocabulary.size())) continue;
    log::warning(
        "The vocabulary has only {0} of the {1} pieces of the {2} subword model; if training had "
        "another, give that with -{2}_subword_model",
        known, pieces.size(), side_name(side));
  }
}

constexpr std::string_view kTable = ".embeddings.make_embedding.emb_luts.0.weight";

// Their names by ours. Where there are several, ours stacks them by rows.
const std::map<std::string_view, std::string_view>& part_names() {
  static const std::map<std::string_view, std::string_view> names{
      {"generator", "generator"},
      {"norm", "layer_norm"},
      {"self_attention.norm", "layer_norm"},
      {"self_attention.query_key_value",
       "self_attn.linear_query self_attn.linear_keys self_attn.linear_values"},
      {"self_attention.output", "self_attn.final_linear"},
      {"self_attention.distances", "self_attn.relative_positions_embeddings"},
      {"cross_attention.norm", "layer_norm_2"},
      {"cross_attention.query", "context_attn.linear_query"},
      {"cross_attention.key_value", "context_attn.linear_keys context_attn.linear_values"},
      {"cross_attention.output", "context_attn.final_linear"},
      {"feed_forward.norm", "feed_forward.layer_norm"},
      {"feed_forward.inner", "feed_forward.w_1"},
      {"feed_forward.outer", "feed_forward.w_2"},
      {"feed_forward.factor", "feed_forward.w_3"},
      {"bridge.hidden", "bridge.0"},
      {"bridge.cell", "bridge.1"},
      {"attention.key", "attn.linear_context"},
      {"attention.query", "attn.linear_query"},
      {"attention.score", "attn.v"},
      {"attention.output", "attn.linear_out"}};
  return names;
}

Tokens their_names(const ParameterName& name) {
  const bool is_decoder = name.stack == "decoder";
  std::string prefix = name.stack.empty() ? "" : name.stack + '.';
  if (!name.layer.empty())
    prefix += fmt::format("transformer{}.{}.", is_decoder ? "_layers" : "", name.layer);
  const bool is_first_norm = is_decoder && name.part == "self_attention.norm";
  Tokens names = split_tokens(is_first_norm ? "layer_norm_1" : part_names().at(name.part));
  for (std::string& each : names) each = fmt::format("{}{}.{}", prefix, each, name.kind);
  return names;
}

Tokens table_names(const ModelSpec& options, const std::string& stack) {
  Tokens names;
  for (const Side side : kSides) {
    if (stack.empty() || stack == stack_name(side))
      names.push_back(stack_name(side) + std::string(kTable));
  }
  if (options.tie_output && stack != "encoder") names.emplace_back("generator.weight");
  return names;
}

TensorStream cell_value(ForeignWeights& weights, const ParameterName& name, at::IntArrayRef shape,
                        const ModelSpec& options, const RnnSpec& rnn) {
  const std::string tensor = name.kind + (name.part.ends_with("state") ? "_hh" : "_ih");
  if (name.stack == "encoder" || !rnn.feeds_input) {
    return weights.take(fmt::format("{}.rnn.{}_l{}{}", name.stack, tensor, name.layer,
                                    name.part.starts_with("reverse") ? "_reverse" : ""),
                        shape);
  }
  const std::string theirs = fmt::format("decoder.rnn.layers.{}.{}", name.layer, tensor);
  if (name.layer != "0" || tensor != "weight_ih") return weights.take(theirs, shape);
  // Their first layer has one weight for the embedding and for the output that is fed back.
  const std::int64_t inputs = rnn.embedding_sizes.target;
  const at::Tensor both = weights.take(theirs, {shape[0], inputs + options.hidden_size}).whole();
  return TensorStream::of(both.narrow(1, name.part == "feed" ? inputs : 0, shape[1]));
}

TensorStream value_of(ForeignWeights& weights, const ParameterName& name, at::IntArrayRef shape,
                      const ModelSpec& options) {
  if (name.part == "embeddings") return weights.take_tied(table_names(options, name.stack), shape);
  if (const auto& rnn = options.rnn) {
    if (!name.layer.empty()) return cell_value(weights, name, shape, options, *rnn);
    // They apply this matrix to the query, and we apply its transpose to the source.
    if (name.part == "attention.key" && rnn->attention == GlobalAttention::general)
      return TensorStream::of(weights.take("decoder.attn.linear_in.weight", shape).whole().t());
  }
  const Tokens names = their_names(name);
  // Eole can have this bias in only some of its attentions.
  if (names[0].ends_with("self_attn.final_linear.bias") && !weights.has(names[0]))
    return TensorStream::of(at::zeros(shape));
  return weights.take_stacked(names, shape);
}

// Takes all the weights. It first sets the description's biases to those that are among them.
ImportedWeights take_opennmt_weights(ForeignWeights& weights, ModelDescription& description) {
  for (const std::string& name : weights.names()) {
    if (name.ends_with(".mask")) weights.pass_over(name);  // Early versions stored the causal one.
    if (name.find(".lora_") == std::string::npos) continue;
    throw UsageError(
        "model: this checkpoint holds LoRA weights (lora_layers); merge them with OpenNMT-py's "
        "lora_weights.py first");
  }
  ModelSpec& options = description.options;
  options.output_bias = weights.has("generator.bias");
  if (!options.rnn) {
    const std::string layer = "encoder.transformer.0.";
    options.attention.has_bias = weights.has(layer + "self_attn.linear_query.bias");
    options.attention.has_output_bias =
        weights.has(layer + "self_attn.final_linear.bias") ||
        weights.has("decoder.transformer_layers.0.context_attn.final_linear.bias");
    options.feed_forward.has_bias = weights.has(layer + "feed_forward.w_1.bias");
  }
  ImportedWeights values =
      imported_weights(description, [&](const ParameterName& name, at::IntArrayRef shape) {
        return value_of(weights, name, shape, options);
      });
  for (const Side side : kSides) {
    if (!options.absolute_positions) break;
    weights.take_positions(stack_name(side) + ".embeddings.make_embedding.pe.pe",
                           options.embedding_size(side), options.position_kind);
  }
  weights.require_all_taken();
  return values;
}

Json read_mapping(const TorchFile& file, std::string_view key) {
  const Pickled* value = file.root().find(key);
  Json json;
  if (value != nullptr) json = pickled_to_json(*value, fmt::format("{} in {}", key, file.name()));
  if (json.is_object()) return json;
  throw DataError(
      fmt::format("{} has no {} as OpenNMT-py writes it; give a checkpoint of that toolkit, or a "
                  "model's whole folder",
                  file.name(), key));
}

const Pickled* attribute_of(const Pickled* object, std::string_view name) {
  return object == nullptr || object->state == nullptr ? nullptr : object->state->find(name);
}

// Up to version 2, a side is a TextMultiField, whose `fields` pairs names with torchtext's Fields:
// that of the words, and one for each feature.
Json read_vocab(const TorchFile& file) {
  Json vocab = read_mapping(file, "vocab");
  for (const Side side : kSides) {
    const Pickled* fields =
        attribute_of(file.root().find("vocab")->find(side_name(side)), "fields");
    if (fields == nullptr || fields->items.empty() || fields->items[0]->items.size() != 2) continue;
    if (fields->items.size() > 1)
      throw UsageError(
          fmt::format("{} has word features, which this release does not implement", file.name()));
    if (const Pickled* tokens =
            attribute_of(attribute_of(fields->items[0]->items[1], "vocab"), "itos"))
      vocab[side_name(side)] = pickled_to_json(*tokens, "the vocabulary in " + file.name());
  }
  return vocab;
}

// Under the names of version 3.
Json read_opt(const TorchFile& file) {
  Json opt = read_mapping(file, "opt");
  for (const auto& [old, now] : {std::pair("rnn_size", "hidden_size"),
                                 {"enc_rnn_size", "enc_hid_size"},
                                 {"dec_rnn_size", "dec_hid_size"}}) {
    if (opt.contains(old) && !opt.contains(now)) opt[now] = opt[old];
  }
  return opt;
}

Vocabulary read_vocabulary(const Json& vocab, Side side, bool needs_end,
                           const std::string& origin) {
  const std::string key = side_name(side);
  if (!vocab.contains(key) || !vocab[key].is_array() ||
      !std::ranges::all_of(vocab[key], &Json::is_string) ||
      !vocab.value("decoder_start_token", Json("")).is_string()) {
    throw DataError(fmt::format("{} has no list of {} tokens, so it is damaged", origin, key));
  }
  auto tokens = vocab[key].get<Tokens>();
  const auto id = [&](std::string_view token, bool is_needed) {
    // A source vocabulary from OpenNMT-py 1 has no start or end token, and never uses them.
    const TokenId found = find_token(tokens, token, is_needed ? -1 : 0);
    if (found >= 0) return found;
    throw DataError(fmt::format("the {} vocabulary of {} lacks '{:.80}'", key, origin, token));
  };
  const bool is_target = side == Side::target || vocab[key] == vocab.value("tgt", Json());
  const SpecialIds specials{
      .unknown = id(kSpecialTokens[0], true),
      .padding = id(kSpecialTokens[1], true),
      .start = id(is_target ? vocab.value("decoder_start_token", "<s>") : "<s>", is_target),
      .end = id(kSpecialTokens[3], is_target || needs_end)};
  try {
    return Vocabulary(std::move(tokens), specials);
  } catch (const DataError& error) {
    throw DataError(fmt::format("{}: {:.200}", origin, error.what()));
  }
}

// NAME.safetensors as training writes it, or the converters' NAME.00.safetensors and so on.
std::vector<Path> weight_files(const Path& path) {
  const std::string start = path.stem().string() + '.';
  std::vector<Path> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder_of(path), error)) {
    const Path& file = entry.path();
    const std::string stem = file.stem().string();
    if (file.extension() == ".safetensors" && stem.starts_with(start) &&
        parse_number<unsigned>(stem.substr(start.size()))) {
      files.push_back(file);
    }
  }
  const Path whole = Path(path).replace_extension(".safetensors");
  if (path_exists(whole)) return {whole};
  if (!files.empty()) return files;
  throw UsageError(fmt::format("{} holds no weights, and {} is missing; put it beside that file",
                               path.string(), whole.string()));
}

ForeignWeights read_weights(const TorchFile& file, std::vector<Path>& inputs) {
  StoredTensors tensors;
  const auto add = [&](const std::string& prefix, StoredTensors more) {
    for (auto& [stored_name, tensor] : more) {
      // Earlier releases had these other names.
      std::string name = replace_all(prefix + stored_name, "generator.0.", "generator.");
      name = replace_all(replace_all(name, ".a_2", ".weight"), ".b_2", ".bias");
      if (!tensors.emplace(name, std::move(tensor)).second)
        throw DataError(fmt::format("{} has the tensor {:.120} twice", file.name(), name));
    }
  };
  if (const Pickled* model = file.root().find("model")) {
    add("", file.tensors(*model));
    const Pickled* generator = file.root().find("generator");
    if (generator != nullptr && generator->is_mapping())
      add("generator.", file.tensors(*generator));
  } else {
    for (const Path& path : weight_files(file.name())) {
      add("", read_safetensors(path));
      inputs.push_back(path);
    }
  }
  std::uint64_t bytes = 0;
  for (const Path& path : inputs) bytes += file_size(path);
  return {std::move(tensors), file.name(), bytes};
}

// OpenNMT-py 3 splits an empty affix into one empty token, which only a later tokenizer removes.
void warn_of_empty_affixes(const ModelDescription& description) {
  const PipelineSettings& pipeline = description.pipeline;
  const Tokens& names = pipeline.transforms;
  for (const std::string_view affix : {kPrefix, kSuffix}) {
    const Tokens added = pipeline.affix(affix, Side::source);
    const PipelineSettings later{.transforms = {std::ranges::find(names, affix), names.end()}};
    if (!pipeline.uses(affix) || later.tokenizes() || !added.empty() ||
        (affix == kSuffix && pipeline.ends_source)) {
      continue;
    }
    log::warning(
        "OpenNMT-py gave each source an empty token for its empty src_{}. This toolkit does not, "
        "so translations may differ",
        affix);
  }
}

}  // namespace

ImportedModel import_opennmt_run(const OpennmtRun& run, const ImportOverrides& overrides) {
  const std::string origin = run.path.string();
  if (overrides.vocabularies != BothSides<Path>())
    throw UsageError(
        fmt::format("src_vocab and tgt_vocab are for Marian; {} holds its own", origin));
  const ModelSpec options = opennmt_model_spec(run.opt, origin);
  const OpennmtTokenization tokenization =
      opennmt_tokenization(run.opt, overrides.transforms, origin);
  ImportedModel imported{
      .description = {.options = options,
                      .vocabularies = {read_vocabulary(run.vocab, Side::source,
                                                       tokenization.pipeline.ends_source, origin),
                                       read_vocabulary(run.vocab, Side::target, true, origin)},
                      .pipeline = tokenization.pipeline,
                      .guided_attention = opennmt_guided_attention(run.opt, options)},
      .inputs = run.inputs};
  ModelDescription& description = imported.description;
  if (options.share_embeddings &&
      description.vocabularies.source != description.vocabularies.target) {
    throw DataError(fmt::format("{} has share_embeddings, but two vocabularies", origin));
  }
  description.pipeline.subword_models =
      find_subword_models(tokenization.files, overrides, run.path, imported.inputs);
  warn_of_other_subwords(description);
  imported.weights = take_opennmt_weights(run.weights, description);
  return imported;
}

ImportedModel import_opennmt_py(const ImportOptions& given) {
  const TorchFile file(given.model);
  const Json opt = read_opt(file);
  const Json vocab = read_vocab(file);
  std::vector<Path> inputs{given.model};
  ForeignWeights weights = read_weights(file, inputs);
  ImportedModel imported = import_opennmt_run(
      {.path = given.model, .opt = opt, .vocab = vocab, .weights = weights, .inputs = inputs},
      given.overrides);
  if (!opt.contains("rnn_size")) warn_of_empty_affixes(imported.description);
  return imported;
}

}  // namespace onmt
