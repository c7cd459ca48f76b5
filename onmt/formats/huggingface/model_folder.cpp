#include "onmt/formats/huggingface/model_folder.h"

#include <fmt/format.h>

#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/line_reader.h"
#include "onmt/formats/torch/safetensors.h"
#include "onmt/formats/torch/torch_file.h"

namespace onmt {

Json read_json_mapping(const Path& path) {
  constexpr std::size_t kMostBytes = 32 << 20;
  open_foreign_file(path);
  try {
    Json json = parse_json(read_text_file(path, kMostBytes));
    if (json.is_object()) return json;
    throw DataError(fmt::format("{} does not hold a JSON mapping", path.string()));
  } catch (const Json::exception& error) {
    throw DataError(fmt::format("{} is not valid JSON ({:.200})", path.string(), error.what()));
  }
}

Json ModelConfig::scalar(const std::string& key, const Json& fallback) const {
  const auto found = json_.find(key);
  if (found == json_.end() || found->is_null()) return fallback;
  // Transformers also takes a list of end tokens.
  const Json& given = found->is_array() && found->size() == 1 ? found->front() : *found;
  if (given.is_structured()) refuse(key, "a list or mapping", "must be one value");
  return given;
}

std::int64_t ModelConfig::integer(const std::string& key, std::int64_t least,
                                  std::int64_t most) const {
  const Json given = scalar(key);
  if (!given.is_number_integer() || given < least || given > most)
    refuse(key, given.dump(), fmt::format("must be a whole number from {} to {}", least, most));
  return given;
}

bool ModelConfig::boolean(const std::string& key, bool fallback) const {
  const Json given = scalar(key, fallback);
  if (!given.is_boolean()) refuse(key, given.dump(), "must be true or false");
  return given;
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
  throw UsageError(
      fmt::format("model: {} has no {}; give the whole Hugging Face folder of an OPUS-MT model",
                  path_.string(), name));
}

ForeignWeights ModelFolder::read_weights() {
  if (has("model.safetensors")) {
    const Path file = input("model.safetensors");
    StoredTensors tensors = read_safetensors(file);
    return {std::move(tensors), file.string(), file_size(file)};
  }
  if (!has("pytorch_model.bin")) {
    throw UsageError(fmt::format("model: {} has neither model.safetensors nor pytorch_model.bin",
                                 path_.string()));
  }
  const Path file = input("pytorch_model.bin");
  const TorchFile saved(file);
  return {saved.tensors(saved.root()), file.string(), file_size(file)};
}

SharedSubwordModel ModelFolder::read_sentence_piece(std::string_view name) {
  const Path file = input(name);
  open_foreign_file(file);
  return load_subword_model(SubwordType::sentencepiece, file);
}

}  // namespace onmt
