#include "onmt/preprocess/subwords.h"

#include <algorithm>
#include <map>

#include "data/base/conversation.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "transforms/long_text.h"
#include "transforms/subwords/subword_learner.h"
#include "transforms/tokenizers/onmt_words.h"

namespace onmt {
namespace {

// Calls visit(block, pipeline) for the sample that subwords are learned from. Each corpus may fill
// an equal part of it, with blocks from all over that corpus.
template <class Visit>
void for_each_sampled_block(const std::vector<Corpus>& corpora, std::uint64_t bytes,
                            const Visit& visit) {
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
    for (const std::size_t block : corpus->stored.sample_blocks(
             UINT64_MAX, std::max<std::uint64_t>(bytes / sampled.size(), 1))) {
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

// Adds a sentence, or the parts of one that the learner would pass over.
void add_sentence(std::string_view text, std::vector<std::string>& sentences) {
  while (text.size() > kMaxLearnedSentenceBytes) {
    const std::string_view start =
        fitting_start(text, kMaxLearnedSentenceBytes, [](std::string_view) { return true; });
    sentences.emplace_back(start);
    text = trim_spaces(text.substr(start.size()));
  }
  sentences.emplace_back(text);
}

// The tokens that tokenize must not cut: the extra specials, and the commonest placeholders of the
// text that have no space.
Tokens find_whole_tokens(const std::vector<std::string>& sentences, Tokens specials,
                         std::optional<int> size) {
  constexpr std::size_t kLongest = 64;
  std::map<std::string_view, std::int64_t> counts;
  for (const std::string_view sentence : sentences) {
    for (std::size_t at = 0; (at = sentence.find(kPlaceholderStart, at)) != std::string::npos;
         ++at) {
      const std::string_view rest = sentence.substr(at, kLongest);
      const std::size_t end = rest.substr(0, rest.find(' ')).find(kPlaceholderEnd);
      if (end != std::string::npos) ++counts[rest.substr(0, end + kPlaceholderEnd.size())];
    }
  }
  for (const std::string& token : specials) counts.erase(token);
  std::vector<std::pair<std::string_view, std::int64_t>> ranked(counts.begin(), counts.end());
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return -entry.second; });
  const auto most = static_cast<std::size_t>(size.value_or(10000) / 10);
  if (ranked.size() > most) {
    log::warning("The text has {} different placeholders; only the {} commonest stay whole",
                 ranked.size(), most);
    ranked.resize(most);
  }
  for (const auto& [placeholder, count] : ranked) specials.emplace_back(placeholder);
  return specials;
}

std::string learn_sentence_piece(const DataOptions& data, const std::vector<Corpus>& corpora,
                                 const SubwordOptions& subwords) {
  const std::optional<int> size = subwords.size;
  std::vector<std::string> sentences;
  bool keeps_tokens_whole = false;
  for_each_sampled_block(corpora, subwords.sample_bytes,
                         [&](const TextBlock& block, const PipelineSettings& pipeline) {
                           keeps_tokens_whole |= pipeline.tokenizer().covers_any_text;
                           for (const TextPair& pair : block) {
                             for (const auto text : texts_of(pair.source))
                               add_sentence(text, sentences);
                             add_sentence(pair.target, sentences);
                           }
                         });
  require_room_for_copies(sentences);
  log::info("Learning subwords from {} sentences", sentences.size());
  Tokens whole;
  if (keeps_tokens_whole)
    whole = find_whole_tokens(sentences, data.vocabulary.extra_specials, size);
  return learn_subword_model(sentences, size, whole)->bytes();
}

std::string learn_bpe(const std::vector<Corpus>& corpora, const SubwordOptions& subwords,
                      std::size_t size) {
  WordCounts words;
  const auto count = [&](std::string_view word) { ++words[word]; };
  for_each_sampled_block(corpora, subwords.sample_bytes,
                         [&](const TextBlock& block, const PipelineSettings& pipeline) {
                           const WordSplitter split_source = pipeline.word_splitter(Side::source);
                           const WordSplitter split_target = pipeline.word_splitter(Side::target);
                           for (const TextPair& pair : block) {
                             for (const auto text : texts_of(pair.source))
                               split_source(text, count);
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

int pieces_before_merges(const std::vector<Corpus>& corpora, std::uint64_t sample_bytes) {
  std::vector<std::string> sentences;
  for_each_sampled_block(corpora, sample_bytes, [&](const TextBlock& block, const auto&) {
    for (const TextPair& pair : block) {
      for (const auto text : texts_of(pair.source)) sentences.emplace_back(text);
      sentences.emplace_back(pair.target);
    }
  });
  return unmerged_pieces(sentences);
}

SharedSubwordModel learn_subwords(const SubwordOptions& subwords, const DataOptions& data,
                                  const std::vector<Corpus>& corpora) {
  const SubwordFile& file = subwords.files.source;
  return make_subword_model(
      file.type,
      file.type == SubwordType::bpe && subwords.size
          ? learn_bpe(corpora, subwords, static_cast<std::size_t>(*subwords.size))
          : learn_sentence_piece(data, corpora, subwords),
      "the learned model");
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
