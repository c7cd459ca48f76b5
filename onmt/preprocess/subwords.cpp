#include "onmt/preprocess/subwords.h"

#include <algorithm>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/shards.h"
#include "transforms/onmt_words.h"
#include "transforms/subwords/merge_learner.h"
#include "transforms/subwords/subword_learner.h"

namespace onmt {
namespace {

// Bounds the learner's memory and time, whatever the size of the corpora.
constexpr std::size_t kLearnedFromBytes = 64 << 20;

// Each corpus may fill an equal part of the sample, with blocks from all over it.
template <class Visit>
void for_each_sampled_sentence(const std::vector<Corpus>& corpora, const Visit& visit) {
  std::vector<const Corpus*> sampled;
  for (const Corpus& corpus : corpora) {
    if (corpus.options.is_trained_on() && corpus.options.pipeline.uses_subwords()) {
      sampled.push_back(&corpus);
    }
  }
  if (sampled.empty()) {
    throw UsageError(
        "only a corpus that is not trained on uses subwords, so there is no text to "
        "learn them from; list the transform at the top level");
  }
  for (const Corpus* corpus : sampled) {
    for (const std::size_t block :
         corpus->stored.sample_blocks(UINT64_MAX, kLearnedFromBytes / sampled.size())) {
      for (const TextPair& pair : corpus->stored.read_block(block)) {
        visit(pair.source, corpus->options.pipeline, Side::source);
        visit(pair.target, corpus->options.pipeline, Side::target);
      }
    }
  }
}

// The learner copies the text on a thread of its own, where running out of memory would abort the
// process. This throws std::bad_alloc beforehand instead, and touches no page.
void require_room_for_copies(const std::vector<std::string>& sentences) {
  std::size_t bytes = 16 << 20;  // For the thread's stack.
  for (const std::string& sentence : sentences)
    bytes += 4 * (sentence.size() + sizeof(std::string));
  ::operator delete(::operator new(bytes));
}

std::string learn_sentence_piece(const std::vector<Corpus>& corpora, std::optional<int> size) {
  std::vector<std::string> sentences;
  for_each_sampled_sentence(corpora, [&](std::string_view sentence, const PipelineSettings&, Side) {
    sentences.emplace_back(sentence);
  });
  require_room_for_copies(sentences);
  log::info("Learning subwords from {} sentences", sentences.size());
  return learn_subword_model(sentences, size)->bytes();
}

std::string learn_bpe(const std::vector<Corpus>& corpora, std::size_t size,
                      bool follows_tokenizer) {
  WordCounts words;
  for_each_sampled_sentence(
      corpora, [&](std::string_view sentence, const PipelineSettings& pipeline, Side side) {
        if (!pipeline.uses(kOnmtTokenize)) {
          for_each_token(sentence, [&](std::string_view word) { ++words[word]; });
          return;
        }
        for (const OnmtWord& word : split_onmt_words(sentence, pipeline.tokenizer[side])) {
          if (!is_placeholder(word.text)) ++words[word.text];
        }
      });
  log::info("Learning merges from {} distinct words", words.size());
  LearnedMerges merges = learn_merges(words, size, follows_tokenizer);
  if (merges.count == 0) {
    throw DataError(
        "learn_subwords: no pair of characters occurs twice in the words of the training corpora, "
        "so there is no merge to learn");
  }
  if (merges.count < size) {
    log::info(
        "The text gives {} of the {} merges of learn_subwords_size; no other pair occurs twice",
        merges.count, size);
  }
  return std::move(merges.text);
}

Tokens read_restriction(const SubwordFile& file, Side side) {
  if (file.restriction.empty()) return {};
  require_readable(file.restriction, side_name(side) + "_subword_vocab");
  Tokens allowed;
  for (auto& [token, count] : read_vocabulary_file(file.restriction).entries) {
    if (count.value_or(1) >= file.threshold) allowed.push_back(std::move(token));
  }
  if (allowed.empty()) {
    throw UsageError(fmt::format("{}_vocab_threshold: no token of {} has a count of {}; lower it",
                                 side_name(side), file.restriction.string(), file.threshold));
  }
  return allowed;
}

SharedSubwordModel load_model(const SubwordFile& file, Side side) {
  if (file.type == SubwordType::none) return nullptr;
  require_readable(file.model, side_name(side) + "_subword_model");
  return load_subword_model(file.type, file.model, read_restriction(file, side));
}

}  // namespace

bool will_learn_subwords(const DataOptions& data, bool overwrite) {
  return data.subwords && data.subwords->learn &&
         (overwrite || !path_exists(data.subwords->files.source.model));
}

void learn_subwords(const DataOptions& data, const std::vector<Corpus>& corpora) {
  if (!data.subwords) return;
  const File lock = lock_save_data(data);
  const SubwordFile& file = data.subwords->files.source;
  const std::optional<int> size = data.subwords->size;
  write_atomically(file.model, file.type == SubwordType::bpe && size
                                   ? learn_bpe(corpora, static_cast<std::size_t>(*size),
                                               data.any_uses(kOnmtTokenize))
                                   : learn_sentence_piece(corpora, size));
  log::info("Wrote {}", file.model.string());
}

BothSides<SharedSubwordModel> load_subword_models(const DataOptions& data) {
  if (!data.subwords) return {};
  const auto& [source_file, target_file] = data.subwords->files;
  const SharedSubwordModel source = load_model(source_file, Side::source);
  if (source) {
    log::info("Using the subword model {}, with {} pieces{}", source_file.model.string(),
              source->pieces().size(),
              data.subwords->learn ? "; onmt-preprocess -overwrite learns it anew" : "");
  }
  return {source, target_file == source_file ? source : load_model(target_file, Side::target)};
}

}  // namespace onmt
