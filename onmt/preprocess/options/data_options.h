#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/base/file.h"
#include "data/input/corpus_format.h"
#include "data/options/option.h"
#include "data/vocabulary_file.h"
#include "transforms/pipeline_settings.h"

// The options that describe the data: the corpora with their transforms, the subword model and the
// vocabularies. onmt-preprocess and onmt-train read them alike.
namespace onmt {

struct Recipe;

// A corpus of this name is the main validation set.
inline constexpr std::string_view kValidCorpus = "valid";

// How a pair with an empty side is reported. It is never stored.
enum class OnEmpty : std::uint8_t { silent, warning, error };
template <>
inline constexpr std::string_view kNames<OnEmpty> = "silent warning error";

struct CorpusOptions {
  std::string name;
  CorpusInput input;
  Tokens path_keys;  // The options that name the input's files, for messages.
  double weight = 1;
  bool is_weighed_by_size = false;
  bool has_valid_role = false;
  bool removes_duplicates = false;
  bool uses_alignments = false;  // It has word alignments, and training is guided by them.
  OnEmpty on_empty = OnEmpty::warning;
  BothSides<std::size_t> max_words;  // Longer pairs are not stored; 0 is no limit.
  PipelineSettings pipeline;  // Its subword models are added later; their files may not exist yet.

  [[nodiscard]] bool is_validation() const { return has_valid_role || name == kValidCorpus; }
  [[nodiscard]] bool is_trained_on() const { return !is_validation() && weight > 0; }
};

// With valid_split, the corpus named valid is drawn from `corpus`, whose input and pipeline it has.
struct ValidSplit {
  std::string corpus;
  std::uint64_t pairs = 0;
  std::uint64_t seed = 0;
};

struct SubwordOptions {
  BothSides<SubwordFile> files;
  bool learn = false;       // Learn one model for both sides, into the source's file.
  std::optional<int> size;  // Pieces or merges to learn. If unset, it is chosen from the corpus.
  std::uint64_t sample_bytes = 0;  // Bounds the learner's memory and time.
};

struct VocabularyOptions {
  BothSides<Path> files;  // The same file twice if shared.
  BothSides<VocabularyLimits> limits;
  bool shared = false;
  BothSides<bool> files_are_inputs;  // Beside train_src, a named file is read and never written.
  std::uint64_t sample_pairs = 0;    // How many pairs of each corpus are counted; 0 is all.
  Tokens extra_specials;             // Those of default_specials beyond the usual four.
  Tokens reserved;                   // These get the first ids after the specials.
  BothSides<SpecialTokens> specials;
};

// How the corpora were named.
enum class DataStyle : std::uint8_t {
  recipe,  // A `data` mapping.
  flags,   // train_src and its siblings.
  prefix,  // `data` names shards that were made from flags.
};

struct DataOptions {
  DataStyle style = DataStyle::recipe;
  std::vector<CorpusOptions> corpora;  // At least one is trained on.
  Path save_data;
  std::uint64_t shard_size = 1000000;  // Pairs; 0 is one shard.
  std::optional<ValidSplit> valid_split;
  bool overwrite = false;
  bool pretokenizes = false;
  std::size_t threads = 0;                 // data_options() replaces 0 by the number of cores.
  std::optional<SubwordOptions> subwords;  // Set if a pipeline needs a subword model.
  VocabularyOptions vocabulary;
  std::map<std::string, std::vector<std::string>> for_manifest;  // See Manifest::options.

  // The pipeline that a checkpoint keeps for translation. It comes from the first training corpus
  // that has a tokenizer, or else from the first training corpus.
  [[nodiscard]] PipelineSettings translation_pipeline() const;
  [[nodiscard]] bool any_uses(std::string_view transform) const;
};

// Reads the options and checks them against each other. When `data` is a prefix, this reads its
// manifest and adds the options stored there to the recipe.
DataOptions data_options(Recipe& recipe);

struct PreprocessOptions {
  DataOptions data;
  std::optional<std::string> dumped_corpus;
  bool dumps_samples = false;
};

PreprocessOptions preprocess_options(Recipe& recipe);

// The rows of the table of options, one function for each of its groups.
std::vector<OptionSpec> data_rows();
std::vector<OptionSpec> flag_style_rows();
std::vector<OptionSpec> prefix_rows();
std::vector<OptionSpec> inspection_rows();
std::vector<OptionSpec> vocabulary_rows();
// The keys of one corpus under `data`. Those without help replace the top-level option of the name.
std::span<const OptionSpec> corpus_rows();

}  // namespace onmt
