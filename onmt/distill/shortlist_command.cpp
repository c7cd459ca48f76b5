// onmt-model shortlist: from files of text to a copy of a model that has a shortlist.

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/corpus_format.h"
#include "onmt/distill/shortlist_learning.h"
#include "onmt/distill/translation_job.h"
#include "onmt/formats/checkpoint/output_file.h"
#include "onmt/formats/trimmed_model.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "transforms/pipeline.h"

namespace onmt {
namespace {

// Keeps at most `most` of the pairs that it is shown, evenly spaced, however many those are.
class EvenSample {
 public:
  explicit EvenSample(std::size_t most) : most_(most) {}

  // Whether the next pair is wanted. If so, it must be added.
  bool wants_next() {
    if (pairs_.size() == most_ && seen_ % stride_ == 0) {
      EncodedPairs half;
      for (std::size_t index = 0; index < pairs_.size(); index += 2) half.add(pairs_[index]);
      pairs_ = std::move(half);
      stride_ *= 2;
    }
    return seen_++ % stride_ == 0;
  }
  void add(const EncodedPair& pair) { pairs_.add(pair); }
  EncodedPairs take() { return std::move(pairs_); }

 private:
  std::size_t most_;
  std::uint64_t seen_ = 0;
  std::uint64_t stride_ = 1;
  EncodedPairs pairs_;
};

EncodedPairs read_listed_pairs(const BothSides<std::vector<Path>>& texts,
                               const ShortlistOptions& options, const ModelDescription& model) {
  Pipeline pipeline(with_any_languages(model.pipeline));
  const Vocabularies& vocabularies = model.vocabularies;
  EvenSample sample(options.most_pairs);
  for (std::size_t file = 0; file < texts.source.size(); ++file) {
    const auto reader =
        open_pairs({.files = {texts.source[file], texts.target[file]}, .text = options.format});
    for (TextPair pair; reader->next(pair);) {
      if (!sample.wants_next()) continue;
      sample.add({.source = vocabularies.source.encode(pipeline.apply_to_source(pair.source)),
                  .target = vocabularies.target.encode(pipeline.apply_to_target(pair.target))});
    }
    for (const auto& [reason, count] : reader->totals().dropped)
      log::info("{}: {} pairs are left out as {}", texts.source[file].string(), count, reason);
  }
  EncodedPairs pairs = sample.take();
  if (pairs.size() == 0) throw UsageError("src and tgt have no pair with text on both sides");
  return pairs;
}

// Returns the files of the model's own translations, which stay beside the output.
std::vector<Path> translate_listed_sources(const ShortlistOptions& options, const Path& model) {
  std::vector<Path> targets;
  for (const Path& source : options.texts.source) {
    if (is_read_once(source))
      throw UsageError("without tgt, src is read twice; name an ordinary file");
    TranslationJob job{.models = {model}, .options = options.translation, .source = source};
    job.options.try_emplace("beam_size", Words{"1"});
    job.options["shortlist"] = {"false"};
    targets.push_back(with_suffix(options.output, fmt::format(".{}.txt", job.digest())));
    log::info("The model's translations of {} go to {}", source.string(), targets.back().string());
    job.run_to_end(targets.back());
  }
  return targets;
}

}  // namespace

void write_shortlisted(const ShortlistOptions& options) {
  const TensorFile file = open_model(options.model);
  require_whole_model(file);
  require_output_file(options.output, {&file, 1});
  ModelDescription model = read_model_description(file);
  if (model.options.is_language_model())
    throw UsageError("a shortlist needs a model with an encoder, and this is a language model");
  BothSides<std::vector<Path>> texts = options.texts;
  for (const Side side : kSides) {
    for (const Path& text : texts[side]) {
      require_readable(text, side_name(side));
      require_other_file(options.output, text);
    }
  }
  if (texts.target.empty()) texts.target = translate_listed_sources(options, file.name());
  model.shortlist = std::make_shared<const Shortlist>(
      learn_shortlist(read_listed_pairs(texts, options, model), model, options.size,
                      std::clamp(std::thread::hardware_concurrency(), 1U, 16U)));
  write_tensor_file(options.output, with_stored_weights(model, file));
  log::info("Wrote {}, {}", options.output.string(),
            format_bytes(std::filesystem::file_size(options.output)));
}

}  // namespace onmt
