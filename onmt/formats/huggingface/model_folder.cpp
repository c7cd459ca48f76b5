#include "onmt/formats/huggingface/model_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/formats/torch/safetensors.h"
#include "onmt/formats/torch/torch_file.h"

namespace onmt {

namespace {

// In the order of Activation.
constexpr std::array<std::string_view, 4> kActivationNames{"relu", "gelu", "swish", "gelu_new"};

}  // namespace

std::string_view activation_name(Activation activation) {
  return kActivationNames.at(static_cast<std::size_t>(activation));
}

Json ModelConfig::scalar(const std::string& key, const Json& fallback) const {
  const auto found = json_.find(key);
  if (found == json_.end() || found->is_null()) return fallback;
  // Transformers also takes a list of end tokens.
  const Json& given = found->is_array() && found->size() == 1 ? found->front() : *found;
  if (given.is_structured()) refuse(key, "a list or mapping", "must be one value");
  return given;
}

std::int64_t ModelConfig::integer(const std::string& key, std::int64_t least, std::int64_t most,
                                  const Json& fallback) const {
  const Json given = scalar(key, fallback);
  if (!given.is_number_integer() || given < least || given > most)
    refuse(key, given.dump(), fmt::format("must be a whole number from {} to {}", least, most));
  return given;
}

bool ModelConfig::boolean(const std::string& key, bool fallback) const {
  const Json given = scalar(key, fallback);
  if (!given.is_boolean()) refuse(key, given.dump(), "must be true or false");
  return given;
}

double ModelConfig::positive(const std::string& key, double fallback) const {
  const Json given = scalar(key, fallback);
  if (!given.is_number() || given <= 0) refuse(key, given.dump(), "must be a number above 0");
  return given;
}

Activation ModelConfig::activation(const std::string& key, std::string_view fallback) const {
  Json name = scalar(key, fallback);
  if (name == "silu") name = "swish";
  if (name == "gelu_pytorch_tanh" || name == "gelu_fast") name = "gelu_new";
  const auto* found =
      std::ranges::find(kActivationNames, name, [](std::string_view each) { return Json(each); });
  if (found == kActivationNames.end())
    refuse(key, name.dump(), "must be swish, silu, relu, gelu or gelu_new");
  return static_cast<Activation>(found - kActivationNames.begin());
}

Tokens ModelConfig::texts(const std::string& key) const {
  Tokens all;
  for (const Json& each : json_.value(key, Json())) {
    const Json text = each.is_object() ? each.value("content", Json()) : each;
    if (!text.is_string()) refuse(key, each.dump(), "must list tokens");
    all.push_back(text);
  }
  return all;
}

void ModelConfig::require(const std::string& key, const Json& fallback, const Json& only) const {
  if (const Json given = scalar(key, fallback); given != only)
    refuse(key, given.dump(), "only " + only.dump() + " can be imported");
}

void ModelConfig::refuse(std::string_view key, std::string_view found,
                         std::string_view rule) const {
  throw UsageError(fmt::format("{}: {} is {:.80}, but {}", name_, key, found, rule));
}

bool ModelFolder::has(std::string_view name) const {
  return path_exists(path_ / name);
}

Path ModelFolder::input(std::string_view name) {
  if (has(name)) return inputs_.emplace_back(path_ / name);
  throw UsageError(fmt::format("model: {} has no {}; give the model's whole Hugging Face folder",
                               path_.string(), name));
}

ModelConfig ModelFolder::read_config() {
  const Path path = input("config.json");
  return {path.string(), read_json_mapping(path)};
}

ModelConfig ModelFolder::read_optional(std::string_view name) {
  return {(path_ / name).string(), has(name) ? read_json_mapping(input(name)) : Json::object()};
}

ModelConfig ModelFolder::read_generation_config() {
  return has("generation_config.json") ? read_optional("generation_config.json") : read_config();
}

Tokens ModelFolder::weight_files() {
  for (const std::string_view kind : kWeightFiles) {
    if (has(kind)) return {std::string(kind)};
    const std::string name = fmt::format("{}{}", kind, kIndexSuffix);
    if (!has(name)) continue;
    const ModelConfig index = read_optional(name);
    std::set<std::string> shards;
    for (const Json& shard : index.json().value("weight_map", Json())) {
      if (!shard.is_string() || shard.get<std::string>().find('/') != std::string::npos)
        index.refuse("a shard", shard.dump(), "must be the name of a file in that folder");
      shards.insert(shard.get<std::string>());
    }
    return {shards.begin(), shards.end()};
  }
  return {};
}

bool ModelFolder::has_all_weights() {
  const Tokens files = weight_files();
  return !files.empty() &&
         std::ranges::all_of(files, [&](const std::string& name) { return has(name); });
}

ForeignWeights ModelFolder::read_weights() {
  const Tokens files = weight_files();
  if (files.empty()) {
    throw UsageError(fmt::format("model: {} has neither model.safetensors nor pytorch_model.bin",
                                 path_.string()));
  }
  StoredTensors tensors;
  std::uint64_t bytes = 0;
  for (const std::string& name : files) {
    const Path file = input(name);
    const auto read_pickled = [&] {
      const TorchFile saved(file);
      return saved.tensors(saved.root());
    };
    StoredTensors own = name.ends_with(".safetensors") ? read_safetensors(file) : read_pickled();
    tensors.merge(own);
    if (!own.empty())
      throw DataError(
          fmt::format("{} repeats the tensor {:.120}", file.string(), own.begin()->first));
    bytes += file_size(file);
  }
  return {std::move(tensors), (files.size() == 1 ? path_ / files[0] : path_).string(), bytes};
}

SharedSubwordModel ModelFolder::read_sentence_piece(std::string_view name) {
  const Path file = input(name);
  open_foreign_file(file);
  return load_subword_model(SubwordType::sentencepiece, file);
}

Tokens ModelFolder::read_token_ids(std::string_view name, std::int64_t rows) {
  const Path path = input(name);
  const Json ids = read_json_mapping(path);
  if (std::cmp_greater(rows, (2 * ids.size()) + 128)) {
    throw DataError(fmt::format("{} has {} tokens and the model has {}, so it is another model's",
                                path.string(), ids.size(), rows));
  }
  Tokens tokens;
  for (const auto& [token, id] : ids.items()) {
    const std::size_t place = id.is_number_unsigned() ? id.get<std::size_t>() : SIZE_MAX;
    if (std::cmp_greater_equal(place, rows) || (place < tokens.size() && !tokens[place].empty())) {
      throw DataError(fmt::format("{}: '{:.80}' needs an id of its own, from 0 to {}",
                                  path.string(), token, rows - 1));
    }
    tokens.resize(std::max(tokens.size(), place + 1));
    tokens[place] = token;
  }
  return tokens;
}

std::int64_t TableNames::rows(const ForeignWeights& weights) const {
  return weights.rows_of(weights.first_stored({shared, own.source, own.target, kOutput}));
}

void TableNames::find_ties(ForeignWeights& weights, ModelSpec& spec) const {
  spec.share_embeddings = !weights.has(own.source) || !weights.has(own.target) ||
                          weights.are_equal(own.source, own.target);
  const std::string table = weights.first_stored({own.target, shared, own.source, kOutput});
  spec.tie_output = !weights.has(kOutput) || weights.are_equal(table, kOutput);
  // The stacks' own tables win over the shared one, as they do in Transformers.
  if (weights.has(own.source) && weights.has(own.target)) weights.pass_over(shared);
}

Tokens TableNames::names_of(const ModelSpec& spec, const std::string& stack) const {
  Tokens names{own.source, own.target, shared};
  if (!spec.share_embeddings) names = {own[stack == "encoder" ? Side::source : Side::target]};
  if (spec.tie_output && stack != "encoder") names.emplace_back(kOutput);
  return names;
}

TensorStream TableNames::take(ForeignWeights& weights, const ModelSpec& spec,
                              const std::string& stack, at::IntArrayRef shape) const {
  return weights.take_tied(names_of(spec, stack), shape);
}

std::map<std::string, at::Tensor> TableNames::tensors(const Model& model) const {
  const at::Tensor& source = model.embeddings(Side::source).value;
  if (model.spec().share_embeddings && model.spec().tie_output) return {{shared, source}};
  return {{shared, source},
          {own.source, source},
          {own.target, model.embeddings(Side::target).value},
          {kOutput, model.output_layer().weight->value}};
}

}  // namespace onmt
