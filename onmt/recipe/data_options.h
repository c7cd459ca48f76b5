#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/file.h"
#include "data/vocabulary_file.h"
#include "transforms/pipeline.h"

namespace onmt {

struct Recipe;

inline constexpr std::string_view kValidCorpus = "valid";

struct CorpusOptions {
  std::string name;
  BothSides<Path> paths;
  double weight = 1;
  BothSides<std::size_t> max_words;  // Longer pairs are not stored; 0 is no limit.
  PipelineSettings pipeline;         // Without its subword models, which may not exist yet.

  [[nodiscard]] bool is_validation() const { return name == kValidCorpus; }
  [[nodiscard]] bool is_trained_on() const { return !is_validation() && weight > 0; }
};

struct SubwordOptions {
  BothSides<Path> models;
  bool learn = false;       // Learn one joint model into models.source.
  std::optional<int> size;  // Of a learned model; unset suits the corpus.
};

struct VocabularyOptions {
  BothSides<Path> files;  // The same file twice if shared.
  BothSides<VocabularyLimits> limits;
  bool shared = false;
  BothSides<bool> files_are_inputs;  // Flag-style: named files are read, never written.
  std::uint64_t sample_pairs = 0;    // Counted in each corpus; 0 is all.
  Tokens reserved;                   // Get the first ids after the specials.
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
  bool overwrite = false;
  std::optional<SubwordOptions> subwords;  // Set if a pipeline needs them.
  VocabularyOptions vocabulary;
  std::map<std::string, std::vector<std::string>> for_manifest;  // See Manifest::options.

  // The pipeline that translation uses: of the first training corpus with subwords, else the first.
  [[nodiscard]] const PipelineSettings& translation_pipeline() const;
};

// Checks the options against each other. When `data` is a prefix, this reads its manifest and adds
// the options stored there to the recipe.
DataOptions data_options(Recipe& recipe);

}  // namespace onmt
