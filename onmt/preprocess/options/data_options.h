#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/base/file.h"
#include "data/input/pair_reader.h"
#include "data/vocabulary_file.h"
#include "transforms/pipeline_settings.h"

namespace onmt {

struct Recipe;

inline constexpr std::string_view kValidCorpus = "valid";

// What is said of a pair with an empty side. It is never stored.
enum class OnEmpty : std::uint8_t { silent, warning, error };

struct CorpusOptions {
  std::string name;
  CorpusInput input;
  Tokens path_keys;  // The options that name the input's files, for messages.
  double weight = 1;
  bool is_weighed_by_size = false;
  bool has_valid_role = false;
  bool removes_duplicates = false;
  OnEmpty on_empty = OnEmpty::warning;
  BothSides<std::size_t> max_words;  // Longer pairs are not stored; 0 is no limit.
  PipelineSettings pipeline;         // Without what comes from files, which may not exist yet.

  [[nodiscard]] bool is_validation() const { return has_valid_role || name == kValidCorpus; }
  [[nodiscard]] bool is_trained_on() const { return !is_validation() && weight > 0; }
};

// The corpus named valid is drawn from another, and has that one's input and pipeline.
struct ValidSplit {
  std::string corpus;
  std::uint64_t pairs = 0;
  std::uint64_t seed = 0;
};

struct SubwordFile {
  SubwordType type = SubwordType::none;
  Path model;
  Path restriction;  // Empty for none.
  std::uint64_t threshold = 0;

  bool operator==(const SubwordFile&) const = default;
};

struct SubwordOptions {
  BothSides<SubwordFile> files;
  bool learn = false;       // Learn one joint model into the source's file.
  std::optional<int> size;  // Pieces or merges to learn. Unset, for tokenize, suits the corpus.
};

struct VocabularyOptions {
  BothSides<Path> files;  // The same file twice if shared.
  BothSides<VocabularyLimits> limits;
  bool shared = false;
  BothSides<bool> files_are_inputs;  // Flag-style: named files are read, never written.
  std::uint64_t sample_pairs = 0;    // Counted in each corpus; 0 is all.
  Tokens reserved;                   // Get the first ids after the specials.
  BothSides<SpecialTokens> specials;
};

enum class DataStyle : std::uint8_t {
  recipe,  // A `data` mapping.
  flags,   // train_src and its siblings.
  prefix,  // `data` names shards that were made from flags.
};

struct DataOptions {
  DataStyle style = DataStyle::recipe;
  std::vector<CorpusOptions> corpora;  // At least one is trained on.
  Path save_data;
  std::uint64_t shard_size = 0;  // Pairs; 0 is one shard.
  std::optional<ValidSplit> valid_split;
  bool overwrite = false;
  bool pretokenizes = false;
  std::size_t threads = 1;
  std::optional<SubwordOptions> subwords;  // Set if a pipeline needs them.
  VocabularyOptions vocabulary;
  std::map<std::string, std::vector<std::string>> for_manifest;  // See Manifest::options.

  // From the first training corpus that has a tokenizer, else from the first.
  [[nodiscard]] PipelineSettings translation_pipeline() const;
  [[nodiscard]] bool any_uses(std::string_view transform) const;
};

// Checks the options against each other. When `data` is a prefix, this reads its manifest and adds
// the options stored there to the recipe.
DataOptions data_options(Recipe& recipe);

struct PreprocessOptions {
  DataOptions data;
  std::optional<std::string> dumped_corpus;
  bool dumps_samples = false;
};

PreprocessOptions preprocess_options(Recipe& recipe);

}  // namespace onmt
