#pragma once

#include <string>
#include <vector>

#include "data/base/json.h"
#include "onmt/formats/import/imported_model.h"
#include "transforms/subwords/subword_model.h"

// What all model families have in common when Transformers saves them: a folder with config.json,
// the weights, and the tokenizer's files. What is missing or wrong is a UsageError.
namespace onmt {

Json read_json_mapping(const Path& path);

// Checked access to config.json. An importer owns it, on one thread.
class ModelConfig {
 public:
  explicit ModelConfig(const Path& path) : name_(path.string()), json_(read_json_mapping(path)) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  // A key that is missing or null has the value `fallback`.
  [[nodiscard]] Json scalar(const std::string& key, const Json& fallback = {}) const;
  [[nodiscard]] bool boolean(const std::string& key, bool fallback) const;
  [[nodiscard]] std::int64_t integer(const std::string& key, std::int64_t least,
                                     std::int64_t most) const;
  // Refuses the model unless the key has the value `only`.
  void require(const std::string& key, const Json& fallback, const Json& only) const;
  // Throws "{key} is {found}, but {rule}".
  [[noreturn]] void refuse(std::string_view key, std::string_view found,
                           std::string_view rule) const;

 private:
  std::string name_;
  Json json_;
};

// Reads a folder's files, and remembers which. An importer owns it, on one thread.
class ModelFolder {
 public:
  explicit ModelFolder(Path path) : path_(std::move(path)) {}

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] bool has(std::string_view name) const;
  // The path of a file that the folder must have. It is added to inputs().
  Path input(std::string_view name);
  [[nodiscard]] const std::vector<Path>& inputs() const { return inputs_; }

  ModelConfig read_config() { return ModelConfig(input("config.json")); }
  // From model.safetensors, or else from pytorch_model.bin.
  ForeignWeights read_weights();
  SharedSubwordModel read_sentence_piece(std::string_view name);

 private:
  Path path_;
  std::vector<Path> inputs_;
};

}  // namespace onmt
