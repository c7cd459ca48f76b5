#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "transforms/base/transform.h"

// The description of a pipeline, as a recipe gives it and a checkpoint keeps it. Its functions
// answer from the table of transforms, so that callers need not know particular transforms.

namespace onmt {

// Every transform of this release.
std::span<const TransformDescriptor> transform_table();
// Returns null for an unknown name.
const TransformDescriptor* find_transform(std::string_view name);

// Everything that decides what a Pipeline does. It is a plain value, which threads may share for
// reading. A name that the table lacks has no traits here, and is refused by Pipeline.
struct PipelineSettings {
  Tokens transforms;          // Names, in the order in which they run.
  OptionValues options;       // The values of those transforms' own options.
  Tokens tags;                // The prefix and suffix tokens of all corpora, which must stay whole.
  Marks marks;                // Those of all corpora, and of the model that the run starts from.
  Dictionaries dictionaries;  // Empty until they have been loaded.
  BothSides<SubwordType> subword_types;          // The kinds of model that the tokenizer needs.
  BothSides<SharedSubwordModel> subword_models;  // Null until they have been loaded.
  BothSides<SubwordSampling> sampling;
  BothSides<std::size_t> truncation;  // The most tokens that a corpus pair keeps; 0 keeps all.
  // Whether the end token's id follows a source's ids. It is not among a Pipeline's tokens.
  bool ends_source = false;

  [[nodiscard]] bool uses(std::string_view transform) const;
  // The descriptors of `transforms`, in their order.
  [[nodiscard]] std::vector<const TransformDescriptor*> descriptors() const;
  // Whether one of the transforms depends on that option.
  [[nodiscard]] bool reads_option(std::string_view key) const;
  [[nodiscard]] bool truncates() const { return truncation != BothSides<std::size_t>{}; }
  // Whether a training pair can come out differently in each epoch.
  [[nodiscard]] bool is_random() const;

  // Returns null if there is no tokenizer.
  [[nodiscard]] const TransformDescriptor* find_tokenizer() const;
  [[nodiscard]] bool tokenizes() const { return find_tokenizer() != nullptr; }
  // The name of the tokenizer, or "" if there is none or it leaves the side's text as it is.
  [[nodiscard]] std::string_view cutting_tokenizer(Side side) const;
  // Without a tokenizer, every trait has its default.
  [[nodiscard]] TokenizerTraits tokenizer() const;
  [[nodiscard]] bool uses_subwords() const { return subword_types != BothSides<SubwordType>{}; }
  [[nodiscard]] bool samples_subwords(Side side) const {
    return sampling[side].is_active(subword_types[side]);
  }
  // Finds the words from which BPE merges are learned. It needs no subword model.
  [[nodiscard]] WordSplitter word_splitter(Side side) const;

  // The tokens that `transform`, which is kPrefix or kSuffix, adds to a side.
  [[nodiscard]] Tokens affix(std::string_view transform, Side side) const;
  void set_affix(std::string_view transform, Side side, Tokens tokens) {
    options[side_key(side, transform)] = std::move(tokens);
  }
  // The side's prefix tokens, followed by its suffix tokens.
  [[nodiscard]] Tokens affixes(Side side) const;
  // Copies the prefixes, the suffixes and `tags`, the prompt, and a published tokenizer's
  // languages.
  void take_tags_from(const PipelineSettings& other);

  // Loads the dictionaries that the transforms need, or takes them from `loaded`, to which it adds.
  // Throws UsageError if one is not named or cannot be read, and DataError if it is malformed.
  void load_dictionaries(Dictionaries& loaded);

  // Completes the options that depend on a corpus's text, and returns notes for the log. The
  // sample is read only if a transform asks for it.
  std::vector<std::string> adapt_to_corpus(const CorpusSample& sample);

  // Whether filtertoolong sees the side's final tokens, and drops it even at the truncated length.
  [[nodiscard]] bool drops_all_it_truncates(Side side) const;

  [[nodiscard]] PipelineSettings without(std::string_view transform) const;
  // Without the transforms that need the vocabularies.
  [[nodiscard]] PipelineSettings before_vocabulary() const;
  // Without filters, noise, truncation and subword sampling. The marks stay.
  [[nodiscard]] PipelineSettings for_translation() const;

  // For each transform of a translation pipeline, how to do its work outside this toolkit.
  [[nodiscard]] std::vector<TransformInstructions> instructions(const ExportedFiles& files) const;
  // The result refers to this object's members.
  [[nodiscard]] TransformContext context(const Vocabularies* vocabularies = nullptr) const {
    return {options,        tags,     marks,      dictionaries, subword_types,
            subword_models, sampling, truncation, vocabularies};
  }
};

}  // namespace onmt
