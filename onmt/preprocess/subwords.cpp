#include "onmt/preprocess/subwords.h"

#include <algorithm>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/shards.h"
#include "transforms/subwords/subword_learner.h"

namespace onmt {
namespace {

// Bounds the learner's memory and time, whatever the size of the corpora.
constexpr std::size_t kLearnedFromBytes = 64 << 20;

// Calls visit(block, pipeline) for the sample that subwords are learned from. Each corpus may fill
// an equal part of it, with blocks from all over that corpus.
template <class Visit>
void for_each_sampled_block(const std::vector<Corpus>& corpora, const Visit& visit) {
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
      visit(corpus->stored.read_block(block), corpus->options.pipeline);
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
  for_each_sampled_block(corpora, [&](const TextBlock& block, const PipelineSettings&) {
    for (const TextPair& pair : block) {
      sentences.emplace_back(pair.source);
      sentences.emplace_back(pair.target);
    }
  });
  require_room_for_copies(sentences);
  log::info("Learning subwords from {} sentences", sentences.size());
  return learn_subword_model(sentences, size)->bytes();
}

std::string learn_bpe(const std::vector<Corpus>& corpora, std::size_t size) {
  WordCounts words;
  const auto count = [&](std::string_view word) { ++words[word]; };
  for_each_sampled_block(corpora, [&](const TextBlock& block, const PipelineSettings& pipeline) {
    const WordSplitter split_source = pipeline.word_splitter(Side::source);
    const WordSplitter split_target = pipeline.word_splitter(Side::target);
    for (const TextPair& pair : block) {
      split_source(pair.source, count);
      split_target(pair.target, count);
    }
  });
  const bool follows_tokenizer = std::ranges::any_of(corpora, [](const Corpus& corpus) {
    return corpus.options.pipeline.tokenizer().respells_pieces;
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
                                   ? learn_bpe(corpora, static_cast<std::size_t>(*size))
                                   : learn_sentence_piece(corpora, size));
  log::info("Wrote {}", file.model.string());
}

BothSides<SharedSubwordModel> load_subword_models(const DataOptions& data) {
  if (!data.subwords) return {};
  BothSides<SharedSubwordModel> models = load_subword_files(data.subwords->files);
  if (models.source) {
    log::info("Using the subword model {}, with {} pieces{}",
              data.subwords->files.source.model.string(), models.source->pieces().size(),
              data.subwords->learn ? "; onmt-preprocess -overwrite learns it anew" : "");
  }
  return models;
}

}  // namespace onmt
