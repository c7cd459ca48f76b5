#include "onmt/formats/opennmt/opennmt_py.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/formats/torch/safetensors.h"
#include "onmt/formats/torch/torch_file.h"
#include "onmt/formats/opennmt/subwords.h"
#include "onmt/formats/opennmt/weights.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

Json read_mapping(const TorchFile& file, std::string_view key) {
  const Pickled* value = file.root().find(key);
  Json json;
  if (value != nullptr) json = pickled_to_json(*value, fmt::format("{} in {}", key, file.name()));
  if (json.is_object()) return json;
  throw DataError(fmt::format(
      "{} has no {} as OpenNMT-py 3 writes it; give a checkpoint of that toolkit, or the whole "
      "folder of an OPUS-MT model",
      file.name(), key));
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
    // The source's of a model from OpenNMT-py 1 has no start or end, and never uses them.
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

// OpenNMT-py splits an empty affix into one empty token, which only a later tokenizer removes.
void warn_of_empty_affixes(const ModelDescription& description) {
  const PipelineSettings& pipeline = description.pipeline;
  const Tokens& names = pipeline.transforms;
  for (const std::string_view affix : {kPrefix, kSuffix}) {
    const Tokens& added = (affix == kPrefix ? pipeline.prefixes : pipeline.suffixes).source;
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

ImportedModel import_opennmt_py(const Path& path, const ImportOverrides& overrides) {
  const TorchFile file(path);
  const std::string& origin = file.name();
  const Json opt = read_mapping(file, "opt");
  const Json vocab = read_mapping(file, "vocab");
  const ModelSpec options = opennmt_model_spec(opt, origin);
  const OpennmtTokenization tokenization = opennmt_tokenization(opt, overrides.transforms, origin);
  ImportedModel imported{
      .description = {.options = options,
                      .vocabularies = {read_vocabulary(vocab, Side::source,
                                                       tokenization.pipeline.ends_source, origin),
                                       read_vocabulary(vocab, Side::target, true, origin)},
                      .pipeline = tokenization.pipeline},
      .inputs = {path}};
  ModelDescription& description = imported.description;
  if (options.share_embeddings &&
      description.vocabularies.source != description.vocabularies.target) {
    throw DataError(fmt::format("{} has share_embeddings, but two vocabularies", origin));
  }
  ForeignWeights weights = read_weights(file, imported.inputs);
  description.pipeline.subword_models =
      find_subword_models(tokenization.files, overrides, path, imported.inputs);
  warn_of_other_subwords(description);
  warn_of_empty_affixes(description);
  imported.model = model_from_opennmt_py(weights, description);
  return imported;
}

}  // namespace onmt
