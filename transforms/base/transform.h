#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "data/base/random.h"
#include "data/base/sides.h"
#include "data/base/text.h"
#include "data/base/text_pair.h"
#include "transforms/base/marks.h"
#include "transforms/base/options.h"
#include "transforms/subwords/subword_model.h"

// What a transform implements: a class that works on tokens, and a descriptor that tells the rest
// of the program about it. transforms/table.cpp lists the descriptors.

namespace onmt {

class TermDictionary;
struct Vocabularies;

// The transforms that importers, options and messages refer to by name.
inline constexpr std::string_view kOnmtTokenize = "onmt_tokenize";
inline constexpr std::string_view kMarian = "marian";
inline constexpr std::string_view kFilterTooLong = "filtertoolong";
inline constexpr std::string_view kPrefix = "prefix";
inline constexpr std::string_view kSuffix = "suffix";

using TokenPair = BothSides<Tokens>;
// By the key of the option that names the file.
using Dictionaries = std::map<std::string, std::shared_ptr<const TermDictionary>, std::less<>>;

// One stage of a Pipeline, which owns it; one thread calls it at a time. It may keep a cache, but
// its results depend on its arguments alone. Tokens are never empty and hold no space, except
// around a tokenizer that is_published.
class Transform {
 public:
  virtual ~Transform() = default;

  // Rewrites one side, in validation and translation.
  virtual void apply(Side /*side*/, Tokens& /*tokens*/) {}

  // Rewrites a training pair. Noise overrides this function alone, and draws only from `random`.
  virtual void apply_in_training(TokenPair& pair, Random& /*random*/) {
    for (const Side side : kSides) apply(side, pair[side]);
  }

  // Judges a corpus pair after this stage has rewritten it; an empty result keeps the pair.
  // Translation never asks, since it never drops a line.
  [[nodiscard]] virtual std::string_view reason_to_drop(const TokenPair& /*pair*/) const {
    return {};
  }

  // A corpus pair with a longer side is dropped before any stage runs, in this transform's name.
  [[nodiscard]] virtual std::size_t max_line_bytes(Side /*side*/) const { return SIZE_MAX; }

  // The tokens that a tokenizer puts before and after any text of that side. A translation is made
  // to start with the target's opening, which does not count in its score.
  [[nodiscard]] virtual Tokens opening(Side /*side*/) const { return {}; }
  [[nodiscard]] virtual Tokens closing(Side /*side*/) const { return {}; }

  // Undoes `apply` on the model's output.
  virtual void reverse(Tokens& /*target*/) const {}
};

// What a transform is made from; PipelineSettings explains the members. The references last only
// for the call, apart from the vocabularies, which outlive the transform.
struct TransformContext {
  const OptionValues& options;
  const Tokens& tags;
  const Marks& marks;
  const Dictionaries& dictionaries;
  const BothSides<SubwordType>& subword_types;
  const BothSides<SharedSubwordModel>& subword_models;
  const BothSides<SubwordSampling>& sampling;
  const BothSides<std::size_t>& truncation;
  const Vocabularies* vocabularies = nullptr;  // Not null if the descriptor needs them.
};

// The role decides where a transform runs. Noise comes first, so that a descriptor that names no
// role stays out of translation.
enum class TransformRole : std::uint8_t {
  noise,      // Changes training pairs at random.
  filter,     // Drops pairs of a corpus.
  rewriter,   // Changes the text in the same way in training and translation.
  prefix,     // Puts the tokens of its options src_NAME and tgt_NAME before each side.
  suffix,     // Puts them after each side.
  tokenizer,  // Cuts text into tokens and joins them again. A pipeline has at most one.
};

// Calls the visitor with each word of a sentence.
using WordSplitter =
    std::function<void(std::string_view sentence, const std::function<void(std::string_view)>&)>;

// What the vocabulary, the subword learner and translation must know of a tokenizer.
struct TokenizerTraits {
  // The model that it needs. With `none`, src_subword_type and tgt_subword_type choose.
  SubwordType subword_type = SubwordType::none;
  // No text is unknown to it. It learns a subword model if none is given, and the vocabulary holds
  // all of that model's pieces.
  bool covers_any_text = false;
  // Its tokens have the OpenNMT Tokenizer's marks and escapes, so they differ from the pieces that
  // its subword model lists.
  bool respells_pieces = false;
  // It is that of a published model. So a prefix or suffix is any text and not a tag, src_lang and
  // tgt_lang may differ by corpus, and it gets a line as one token, with all its spaces, unless
  // another transform has needed the words.
  bool is_published = false;
  // Makes what finds the words from which merges are learned. If null, spaces separate them.
  WordSplitter (*word_splitter)(const OptionValues&, Side) = nullptr;
  // Returns the start of a source line that names the target language. May be null.
  std::string_view (*find_inline_tag)(std::string_view line) = nullptr;
};

// How an exported model's instructions refer to the files in its folder.
struct ExportedFiles {
  std::string with_source_files;  // " with source_merges.txt", or empty without a subword model.
  std::string target_model;       // The name of the target's subword model.
  std::string options_file;       // The name of the file that holds the pipeline's JSON.
};

// What the user of an exported model must do in place of a transform. Either may be empty.
struct TransformInstructions {
  std::string input;   // To each source: "put '<2de>' before it".
  std::string output;  // To each translation.
};

// Calls the visitor with each pair of a sample of a corpus.
using PairVisitor = std::function<void(const TextPair&)>;
using CorpusSample = std::function<void(const PairVisitor&)>;

// Everything that the rest of the program knows about a kind of transform.
struct TransformDescriptor {
  std::string_view name;  // As the `transforms` option and checkpoints spell it.
  TransformRole role = TransformRole::noise;
  TransformOptions options;
  bool has_options_per_corpus = false;  // Whether a corpus may set them for itself.
  bool needs_vocabularies = false;      // If so, it is left out while they are being counted.
  std::string_view reserved_token;      // One that it writes, so a new vocabulary must have it.
  TokenizerTraits tokenizer;            // For that role only.
  std::string_view dictionary_key;      // The option that names a TermDictionary, if it needs one.

  // Throws UsageError if the transform cannot work in this context.
  std::unique_ptr<Transform> (*make)(const TransformContext&) = nullptr;
  // Required unless it is training_only().
  TransformInstructions (*instructions)(const TransformContext&, const ExportedFiles&) = nullptr;

  // The rest may be null. This one checks what the rows cannot, even if the transform is unused.
  void (*check_options)(const Settings&) = nullptr;
  // Stores the values that are not simply those of the recipe's keys, such as a mapping's entries.
  void (*read_options)(const Settings&, const BothSides<SubwordType>&, OptionValues&) = nullptr;
  // Stores values that depend on the corpus's text. Returns a note for the log, or "".
  std::string (*adapt_to_corpus)(const CorpusSample&, OptionValues&) = nullptr;
  // Adds the marks that it puts into the text. Apart from those and a term's translation between
  // them, such a transform adds only spaces.
  void (*add_marks)(const OptionValues&, Marks&) = nullptr;

  // Whether translation and checkpoints leave it out. Filters also judge validation corpora.
  [[nodiscard]] bool training_only() const {
    return role == TransformRole::noise || role == TransformRole::filter;
  }
  [[nodiscard]] bool adds_tags() const {
    return role == TransformRole::prefix || role == TransformRole::suffix;
  }
};

// The `make` of a class that is constructed from the context.
template <class Stage>
std::unique_ptr<Transform> make_transform(const TransformContext& context) {
  return std::make_unique<Stage>(context);
}

}  // namespace onmt
