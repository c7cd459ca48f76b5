#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "data/base/json.h"
#include "onmt/formats/import/imported_model.h"
#include "transforms/subwords/subword_model.h"

// What all model families have in common when Transformers saves them: a folder with config.json,
// the weights, and the tokenizer's files. What is missing or wrong is a UsageError.
namespace onmt {

// Checked access to config.json, or another of the folder's mappings. An importer owns it, on one
// thread.
class ModelConfig {
 public:
  ModelConfig(std::string name, Json json) : name_(std::move(name)), json_(std::move(json)) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Json& json() const { return json_; }
  // A key that is missing or null has the value `fallback`.
  [[nodiscard]] Json scalar(const std::string& key, const Json& fallback = {}) const;
  [[nodiscard]] bool boolean(const std::string& key, bool fallback) const;
  [[nodiscard]] std::int64_t integer(const std::string& key, std::int64_t least, std::int64_t most,
                                     const Json& fallback = {}) const;
  [[nodiscard]] std::int64_t layers(const std::string& key) const { return integer(key, 1, 1000); }
  [[nodiscard]] std::int64_t width(const std::string& key) const {
    return integer(key, 1, 1 << 20);
  }
  [[nodiscard]] double positive(const std::string& key, double fallback) const;
  [[nodiscard]] Activation activation(const std::string& key, std::string_view fallback) const;
  // A list of tokens, each of which may be a mapping with its `content`.
  [[nodiscard]] Tokens texts(const std::string& key) const;
  // Refuses the model unless the key has the value `only`.
  void require(const std::string& key, const Json& fallback, const Json& only) const;
  // Throws "{key} is {found}, but {rule}".
  [[noreturn]] void refuse(std::string_view key, std::string_view found,
                           std::string_view rule) const;

 private:
  std::string name_;
  Json json_;
};

// Transformers' name for an activation without a gate.
std::string_view activation_name(Activation activation);

// The names under which a folder holds its weights, in the order of preference. Each may instead
// be an index of shards, with .index.json after it.
inline constexpr std::array<std::string_view, 2> kWeightFiles{"model.safetensors",
                                                              "pytorch_model.bin"};
inline constexpr std::string_view kIndexSuffix = ".index.json";

// Reads a folder's files, and remembers which. An importer owns it, on one thread.
class ModelFolder {
 public:
  explicit ModelFolder(Path path) : path_(std::move(path)) {}

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] bool has(std::string_view name) const;
  // The path of a file that the folder must have. It is added to inputs().
  Path input(std::string_view name);
  [[nodiscard]] const std::vector<Path>& inputs() const { return inputs_; }

  ModelConfig read_config();
  // Empty if there is no such file.
  ModelConfig read_optional(std::string_view name);
  // generation_config.json, or else config.json, where older folders have those keys.
  ModelConfig read_generation_config();

  // The names of the files of weights; none if it has neither such a file nor an index.
  Tokens weight_files();
  [[nodiscard]] bool has_all_weights();
  ForeignWeights read_weights();

  SharedSubwordModel read_sentence_piece(std::string_view name);
  // A mapping from tokens to ids below `rows`, as a list. An id that it skips has an empty token.
  Tokens read_token_ids(std::string_view name, std::int64_t rows);

 private:
  Path path_;
  std::vector<Path> inputs_;
};

// Where a class keeps its tables of tokens. Tied ones are saved under any or all of their names.
struct TableNames {
  static constexpr const char* kOutput = "lm_head.weight";

  std::string shared;
  BothSides<std::string> own;

  // The size of the vocabulary, if both sides have the same.
  [[nodiscard]] std::int64_t rows(const ForeignWeights& weights) const;
  // Sets share_embeddings and tie_output by which tensors are equal. A config.json cannot tell,
  // since its keys have changed their meaning between versions.
  void find_ties(ForeignWeights& weights, ModelSpec& spec) const;
  // `stack` is empty for the shared table.
  [[nodiscard]] Tokens names_of(const ModelSpec& spec, const std::string& stack) const;
  TensorStream take(ForeignWeights& weights, const ModelSpec& spec, const std::string& stack,
                    at::IntArrayRef shape) const;
  // The shared table alone if all are tied, and otherwise each under its own name too.
  [[nodiscard]] std::map<std::string, at::Tensor> tensors(const Model& model) const;
};

}  // namespace onmt
