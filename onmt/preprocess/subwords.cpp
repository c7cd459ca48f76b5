#include "onmt/preprocess/subwords.h"

#include <algorithm>

#include "data/atomic_file.h"
#include "data/errors.h"
#include "data/paths.h"
#include "onmt/log/log.h"
#include "transforms/subword_learner.h"

namespace onmt {
namespace {

// Bounds the learner's memory and time, whatever the size of the corpora.
constexpr std::size_t kSampleBytes = 64 << 20;

// Each corpus may fill an equal part of the sample, with blocks from all over it. The seed is fixed
// because the model should depend on the text alone.
std::vector<std::string> sample_sentences(const std::vector<Corpus>& corpora) {
  std::vector<const StoredCorpus*> sampled;
  for (const auto& [options, stored] : corpora) {
    if (options.is_trained_on() && options.pipeline.uses_subwords()) sampled.push_back(&stored);
  }
  if (sampled.empty()) {
    throw UsageError(
        "only a corpus that is not trained on uses subwords, so there is no text to "
        "learn them from; list the transform at the top level");
  }
  std::vector<std::string> sentences;
  for (const StoredCorpus* corpus : sampled) {
    std::size_t bytes = 0;
    for (const std::size_t block : corpus->shuffled_blocks(/*seed=*/0, /*pass=*/0)) {
      if (bytes >= kSampleBytes / sampled.size()) break;
      for (TextPair& pair : corpus->read_block(block)) {
        bytes += pair.source.size() + pair.target.size();
        sentences.push_back(std::move(pair.source));
        sentences.push_back(std::move(pair.target));
      }
    }
  }
  return sentences;
}

// The learner copies the text on a thread of its own, where running out of memory would abort the
// process. This throws std::bad_alloc beforehand instead, and touches no page.
void require_room_for_copies(const std::vector<std::string>& sentences) {
  std::size_t bytes = 16 << 20;  // For the thread's stack.
  for (const std::string& sentence : sentences)
    bytes += 4 * (sentence.size() + sizeof(std::string));
  ::operator delete(::operator new(bytes));
}

}  // namespace

BothSides<SharedSubwordModel> prepare_subword_models(const DataOptions& data,
                                                     const std::vector<Corpus>& corpora,
                                                     bool overwrite) {
  if (!data.subwords) return {};
  const auto& [paths, learn, size] = *data.subwords;
  if (learn && (overwrite || !path_exists(paths.source))) {
    const File lock = lock_save_data(data);
    const std::vector<std::string> sentences = sample_sentences(corpora);
    require_room_for_copies(sentences);
    log::info("Learning subwords from {} sentences", sentences.size());
    const SharedSubwordModel model = learn_subword_model(sentences, size);
    write_atomically(paths.source, model->bytes());
    log::info("Wrote {} with {} pieces", paths.source.string(), model->pieces().size());
    return {.source = model, .target = model};
  }
  const SharedSubwordModel source = SubwordModel::load(paths.source);
  log::info("Using the subword model {}, with {} pieces{}", paths.source.string(),
            source->pieces().size(), learn ? "; onmt-preprocess -overwrite learns it anew" : "");
  return {.source = source,
          .target = paths.target == paths.source ? source : SubwordModel::load(paths.target)};
}

}  // namespace onmt
