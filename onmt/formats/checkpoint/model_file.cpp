#include "onmt/formats/checkpoint/model_file.h"

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "onmt/formats/checkpoint/quantization.h"
#include "onmt/model/factory/make_model.h"
#include "onmt/model/spec_options.h"
#include "transforms/pipeline_json.h"

namespace onmt {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SpecialIds, unknown, padding, start, end)

namespace {

constexpr const char* kShortlistTensor = "shortlist";

// A later release may add keys within this format version; skipping one would run another model.
void require_understood(const Json& stored, const Json& understood, const TensorFile& file) {
  for (const auto& [key, value] : stored.items()) {
    if (understood.contains(key) && understood[key] == value) continue;
    throw UsageError(fmt::format("{} sets {} to {:.80}, which this release cannot run; upgrade",
                                 file.name(), key, value.dump()));
  }
}

ModelSpec read_options(const TensorFile& file) {
  const Json json = parse_json(file.metadata("model"));
  const ModelSpec options = spec_from_json(json);
  require_understood(json, spec_values(options), file);
  if (const std::string reason = options.contradiction(); !reason.empty())
    file.refuse("its model has impossible sizes: " + reason);
  return options;
}

Json vocabulary_to_json(const Vocabulary& vocabulary) {
  return {{"specials", vocabulary.specials()}, {"tokens", vocabulary.tokens()}};
}

Vocabularies read_vocabularies(const TensorFile& file) {
  const Json json = parse_json(file.metadata("vocabulary"));
  const auto side = [&](const char* key) {
    return Vocabulary(json.at(key).at("tokens").get<Tokens>(),
                      json.at(key).at("specials").get<SpecialIds>());
  };
  const Vocabulary source = side("src");
  return {.source = source, .target = json.contains("tgt") ? side("tgt") : source};
}

at::Tensor as_tensor(const std::string& bytes) {
  at::Tensor tensor = at::empty({std::ssize(bytes)}, at::kByte);
  bytes.copy(static_cast<char*>(tensor.data_ptr()), bytes.size());
  return tensor;
}

std::string subword_tensor_name(SubwordType type, Side side) {
  if (type == SubwordType::huggingface) return "tokenizer." + side_name(side);
  return (type == SubwordType::bpe ? "merges." : "subwords.") + side_name(side);
}

void add_subword_model(const SubwordModel& model, Side side, TensorFileContent& content) {
  const std::string name = subword_tensor_name(model.type(), side);
  content.tensors.emplace_back(name, as_tensor(model.bytes()));
  if (model.restriction().empty()) return;
  content.tensors.emplace_back(name + ".restriction", as_tensor(join_tokens(model.restriction())));
}

std::string read_bytes_if_present(const TensorFile& file, const std::string& name) {
  if (!file.has_tensor(name)) return "";
  const at::Tensor bytes = file.read(name);
  return {static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes()};
}

SharedSubwordModel read_subword_model(const TensorFile& file, Side side) {
  for (const SubwordType type :
       {SubwordType::sentencepiece, SubwordType::bpe, SubwordType::huggingface}) {
    const std::string name = subword_tensor_name(type, side);
    std::string bytes = read_bytes_if_present(file, name);
    if (bytes.empty()) continue;
    return make_subword_model(type, std::move(bytes), fmt::format("{} in {}", name, file.name()),
                              split_tokens(read_bytes_if_present(file, name + ".restriction")));
  }
  return nullptr;
}

PipelineSettings read_pipeline(const TensorFile& file) {
  const Json json = parse_json(file.metadata("pipeline"));
  PipelineSettings pipeline = pipeline_from_json(json).for_translation();
  require_understood(json, pipeline_to_json(pipeline), file);
  const SharedSubwordModel source = read_subword_model(file, Side::source);
  const SharedSubwordModel target = read_subword_model(file, Side::target);
  pipeline.subword_models = {source, target ? target : source};
  for (const Side side : kSides) {
    const SharedSubwordModel& model = pipeline.subword_models[side];
    const SubwordType type = pipeline.subword_types[side];
    if (type != SubwordType::none && (!model || model->type() != type)) {
      file.refuse("it has no subword model");
    }
  }
  return pipeline;
}

}  // namespace

std::unique_ptr<Model> ModelDescription::make_model(at::ScalarType compute_type,
                                                    at::Device device) const {
  return onmt::make_model(
      options, BothSides<TokenId>{vocabularies.source.size(), vocabularies.target.size()},
      compute_type, device);
}

WeightSource ModelDescription::for_search(WeightSource weights) const {
  const SpecialIds& specials = vocabularies.target.specials();
  if (!pipeline.uses(kMarian) || specials.start != specials.padding) return weights;
  return [weights = std::move(weights), padding = specials.padding](const ops::Parameter& parameter,
                                                                    const at::Tensor& values) {
    weights(parameter, values);
    constexpr double kRuledOut = -1e4;  // Finite in fp16 too.
    if (parameter.name == "generator.bias") values[padding].fill_(kRuledOut);
  };
}

TensorFileContent describe_model(const ModelDescription& description,
                                 const ParameterSet& parameters) {
  const auto& [options, vocabularies, pipeline, search, guided, shortlist] = description;
  Json vocabulary{{"src", vocabulary_to_json(vocabularies.source)}};
  if (vocabularies.target != vocabularies.source)
    vocabulary["tgt"] = vocabulary_to_json(vocabularies.target);
  TensorFileContent content{.metadata = {{"model", spec_to_json(options).dump()},
                                         {"vocabulary", vocabulary.dump()},
                                         {"pipeline", pipeline_to_json(pipeline).dump()}}};
  if (!search.empty()) content.metadata["search"] = Json(search).dump();
  if (guided)
    content.metadata["alignment"] = Json{{"layer", guided->layer}, {"heads", guided->heads}}.dump();
  for (const ops::Parameter& parameter : parameters.all()) {
    content.tensors.emplace_back(stored_weight_name(parameter.name), parameter.value);
  }
  if (shortlist) content.tensors.emplace_back(kShortlistTensor, as_tensor(shortlist->bytes()));
  const auto& [source, target] = pipeline.subword_models;
  if (source) add_subword_model(*source, Side::source, content);
  if (target && target != source) add_subword_model(*target, Side::target, content);
  return content;
}

TensorFileContent with_stored_weights(const ModelDescription& description, const TensorFile& file) {
  require_whole_model(file);
  TensorFileContent content = describe_model(description, ParameterSet(at::kFloat));
  for (const char* key : {"quantization", "precision"}) {
    if (file.has_metadata(key)) content.metadata[key] = file.metadata(key);
  }
  for (const std::string& name : file.tensor_names()) {
    if (name.starts_with(stored_weight_name("")))
      content.streams.emplace_back(name, file.stream(name));
  }
  return content;
}

std::optional<AttentionView> read_guided_attention(const TensorFile& file, const ModelSpec& spec) {
  if (!file.has_metadata("alignment") || spec.rnn || spec.is_language_model()) return std::nullopt;
  const Json json = parse_json(file.metadata("alignment"));
  const AttentionView view{.layer = json.at("layer"), .heads = json.at("heads")};
  const bool fits = view.layer >= 0 && view.layer < spec.decoder_layers && view.heads >= 1 &&
                    view.heads <= spec.attention.heads;
  return fits ? std::optional(view) : std::nullopt;
}

ModelDescription read_model_description(const TensorFile& file) {
  try {
    ModelDescription description{.options = read_options(file),
                                 .vocabularies = read_vocabularies(file),
                                 .pipeline = read_pipeline(file)};
    if (file.has_metadata("search")) parse_json(file.metadata("search")).get_to(description.search);
    description.guided_attention = read_guided_attention(file, description.options);
    if (file.has_metadata("alignment") && !description.guided_attention)
      file.refuse("its guided heads are not among its model's");
    if (file.has_tensor(kShortlistTensor)) {
      auto shortlist = Shortlist::from_bytes(read_bytes_if_present(file, kShortlistTensor),
                                             description.vocabularies);
      if (!shortlist) file.refuse("its shortlist does not fit its vocabularies");
      description.shortlist = std::make_shared<const Shortlist>(std::move(*shortlist));
    }
    if (description.options.share_embeddings &&
        description.vocabularies.source != description.vocabularies.target) {
      file.refuse("it shares embeddings between two vocabularies");
    }
    return description;
  } catch (const Json::exception& error) {
    file.refuse(fmt::format("its description is malformed ({})", error.what()));
  }
}

std::string stored_weight_name(const std::string& parameter) {
  return "model." + parameter;
}

bool is_outline(const TensorFile& file) {
  return file.has_metadata("outline");
}

bool is_adapter(const TensorFile& file) {
  return file.has_metadata("adapter");
}

void require_whole_model(const TensorFile& file) {
  if (!is_adapter(file)) return;
  throw UsageError(fmt::format(
      "{} is a LoRA adapter; make a whole model of it with onmt-model merge", file.name()));
}

void read_weight(const TensorFile& file, const std::string& name, const at::Tensor& values) {
  require_whole_model(file);
  read_plain_or_scaled(file, stored_weight_name(name), values);
}

void read_weights(const TensorFile& file, ParameterSet& parameters) {
  parameters.fill([&](const ops::Parameter& parameter, const at::Tensor& values) {
    read_weight(file, parameter.name, values);
  });
}

std::vector<std::string> describe_conflicts(const ModelDescription& stored,
                                            const ModelSpec& options,
                                            const PipelineSettings& pipeline) {
  const Json before = pipeline_values(stored.pipeline);
  const Json now = pipeline_values(pipeline);
  std::map<std::string, std::string> by_key = spec_differences(stored.options, options);
  for (const auto& [key, value] : now.items()) {
    // A key that only one has belongs to a transform, and the list of those then differs too.
    if (!before.contains(key) || value == before.at(key)) continue;
    by_key[key] =
        fmt::format("{} is {}, and {} in the checkpoint", key, value.dump(), before.at(key).dump());
  }
  const auto conflicts = std::views::values(by_key);
  return {conflicts.begin(), conflicts.end()};
}

std::vector<std::string> describe_token_conflicts(const ModelDescription& stored,
                                                  const ModelDescription& other) {
  std::vector<std::string> conflicts = describe_conflicts(stored, stored.options, other.pipeline);
  for (const Side side : kSides) {
    const auto differs = [&](std::string_view what) {
      conflicts.push_back(fmt::format("the {} {} differs", side_name(side), what));
    };
    if (stored.vocabularies[side] != other.vocabularies[side]) differs("vocabulary");
    const SharedSubwordModel& ours = stored.pipeline.subword_models[side];
    const SharedSubwordModel& theirs = other.pipeline.subword_models[side];
    if (!ours || !theirs) continue;  // If only one has it, its transforms differ.
    if (ours->bytes() != theirs->bytes()) differs("subword model");
    if (std::set(ours->restriction().begin(), ours->restriction().end()) !=
        std::set(theirs->restriction().begin(), theirs->restriction().end()))
      differs("subword_vocab");
  }
  return conflicts;
}

}  // namespace onmt
