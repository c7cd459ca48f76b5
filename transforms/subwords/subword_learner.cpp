#include "transforms/subwords/subword_learner.h"

#include <fmt/format.h>
#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "data/base/errors.h"
#include "data/base/unicode.h"
#include "transforms/subwords/bpe_model.h"

namespace onmt {
namespace {

constexpr int kFixedPieces = 256 + 3;  // The bytes, and SentencePiece's own specials.
constexpr int kLargestChosenSize = 32000;

// Distinct words grow with about the square root of a text's length, and so does the number of
// pieces that are frequent enough to learn. Bytes are counted because not all scripts have spaces.
int suitable_size(const std::vector<std::string>& sentences) {
  double bytes = 0;
  for (const std::string& sentence : sentences) bytes += static_cast<double>(sentence.size());
  const int merges = static_cast<int>(2.5 * std::sqrt(bytes));
  return std::min(unmerged_pieces(sentences) + merges, kLargestChosenSize);
}

constexpr std::int64_t kLeastCount = 2;
// Each merge in a word goes through all of it, so a longer one would take quadratic time.
constexpr std::size_t kMaxWordBytes = 16384;

using Symbol = std::uint32_t;
using SymbolPair = std::pair<Symbol, Symbol>;

// A merge visits only the words that hold its pair, and recounts only the pairs beside it.
class MergeLearner {
 public:
  MergeLearner(const WordCounts& counts, bool follows_tokenizer) {
    for (const auto& [text, count] : counts) {
      if (text.size() <= kMaxWordBytes) add_word(unmerged_symbols(text, follows_tokenizer), count);
    }
  }

  // Returns the merge's line, or nothing if no pair is frequent enough.
  std::optional<std::string> merge_next() {
    const std::optional<SymbolPair> pair = take_best();
    if (!pair) return std::nullopt;
    const Symbol merged = symbol_for(spellings_[pair->first] + spellings_[pair->second]);
    for (const std::uint32_t word : std::exchange(pairs_[*pair].words, {})) {
      merge_in_word(word, *pair, merged);
    }
    return spellings_[pair->first] + ' ' + spellings_[pair->second];
  }

 private:
  struct Word {
    std::vector<Symbol> symbols;
    std::int64_t count = 0;
  };

  struct Occurrences {
    std::int64_t count = 0;
    std::vector<std::uint32_t> words;  // Some may have lost the pair since.
    bool has_grown = false;            // Whether the count rose since the pair was put on the heap.
  };

  struct Candidate {
    std::int64_t count = 0;
    SymbolPair pair;
  };

  Symbol symbol_for(const std::string& spelling) {
    const auto [found, is_new] =
        symbols_.try_emplace(spelling, static_cast<Symbol>(spellings_.size()));
    if (is_new) spellings_.push_back(spelling);
    return found->second;
  }

  void add_word(const std::vector<std::string_view>& parts, std::int64_t count) {
    const auto word = static_cast<std::uint32_t>(words_.size());
    std::vector<Symbol>& symbols = words_.emplace_back(Word{.count = count}).symbols;
    symbols.reserve(parts.size());
    for (std::size_t at = 0; at < parts.size(); ++at) {
      const bool is_last = at + 1 == parts.size();
      symbols.push_back(symbol_for(std::string(parts[at]).append(is_last ? kBpeWordEnd : "")));
      if (at > 0) add_pair({symbols[at - 1], symbols[at]}, word);
    }
  }

  void add_pair(SymbolPair pair, std::uint32_t word) {
    Occurrences& seen = pairs_[pair];
    seen.count += words_[word].count;
    if (seen.words.empty() || seen.words.back() != word) seen.words.push_back(word);
    if (!std::exchange(seen.has_grown, true)) grown_.push_back(pair);
  }

  void remove_pair(SymbolPair pair, std::uint32_t word) {
    const auto found = pairs_.find(pair);
    found->second.count -= words_[word].count;
    if (found->second.count == 0) pairs_.erase(found);
  }

  void merge_in_word(std::uint32_t word, SymbolPair pair, Symbol merged) {
    std::vector<Symbol>& symbols = words_[word].symbols;
    std::size_t kept = 0;
    for (std::size_t at = 0; at < symbols.size(); ++at, ++kept) {
      if (at + 1 == symbols.size() || SymbolPair(symbols[at], symbols[at + 1]) != pair) {
        symbols[kept] = symbols[at];
        continue;
      }
      remove_pair(pair, word);
      if (kept > 0) {
        remove_pair({symbols[kept - 1], pair.first}, word);
        add_pair({symbols[kept - 1], merged}, word);
      }
      if (++at + 1 < symbols.size()) {
        remove_pair({pair.second, symbols[at + 1]}, word);
        add_pair({merged, symbols[at + 1]}, word);
      }
      symbols[kept] = merged;
    }
    symbols.resize(kept);
  }

  // A pair whose count has fallen stays on the heap under its old one until it comes to the top.
  std::optional<SymbolPair> take_best() {
    const auto rank = [&](const Candidate& candidate) {
      return std::tie(candidate.count, spellings_[candidate.pair.first],
                      spellings_[candidate.pair.second]);
    };
    const auto offer = [&](SymbolPair pair, std::int64_t count) {
      if (count < kLeastCount) return;
      heap_.push_back({.count = count, .pair = pair});
      std::ranges::push_heap(heap_, {}, rank);
    };
    for (const SymbolPair& pair : std::exchange(grown_, {})) {
      const auto found = pairs_.find(pair);
      if (found != pairs_.end() && std::exchange(found->second.has_grown, false)) {
        offer(pair, found->second.count);
      }
    }
    while (!heap_.empty()) {
      std::ranges::pop_heap(heap_, {}, rank);
      const Candidate top = heap_.back();
      heap_.pop_back();
      const auto found = pairs_.find(top.pair);
      if (found == pairs_.end()) continue;
      if (found->second.count == top.count) return top.pair;
      offer(top.pair, found->second.count);
    }
    return std::nullopt;
  }

  std::vector<std::string> spellings_;  // By symbol.
  absl::flat_hash_map<std::string, Symbol> symbols_;
  std::vector<Word> words_;
  absl::flat_hash_map<SymbolPair, Occurrences> pairs_;
  std::vector<SymbolPair> grown_;
  std::vector<Candidate> heap_;
};

}  // namespace

int unmerged_pieces(const std::vector<std::string>& sentences) {
  std::unordered_set<std::string_view> characters;
  for (std::string_view sentence : sentences) {
    while (!sentence.empty()) characters.insert(take_character(sentence).bytes);
  }
  return kFixedPieces + static_cast<int>(characters.size());
}

SharedSubwordModel learn_subword_model(const std::vector<std::string>& sentences,
                                       std::optional<int> size, const Tokens& whole_tokens) {
  const auto whole_pieces = static_cast<int>(whole_tokens.size());
  const int vocabulary_size = size ? *size : suitable_size(sentences) + whole_pieces;
  std::unordered_map<std::string, std::string> settings{
      {"model_type", "bpe"},
      {"vocab_size", std::to_string(vocabulary_size)},
      {"hard_vocab_limit", "false"},
      {"byte_fallback", "true"},
      {"character_coverage", "0.9999"},
      {"normalization_rule_name", "identity"},
      {"max_sentence_length", std::to_string(kMaxLearnedSentenceBytes)},
      {"num_threads", "1"},
      {"minloglevel", "2"}};
  for (const std::string& token : whole_tokens) {
    std::string& list = settings["user_defined_symbols"];  // A row of CSV.
    list += fmt::format("{}\"{}\"", list.empty() ? "" : ",", replace_all(token, "\"", "\"\""));
  }
  std::string bytes;
  const auto status = sentencepiece::SentencePieceTrainer::Train(settings, sentences, &bytes);
  if (!status.ok()) {
    const int needed = whole_pieces + unmerged_pieces(sentences);
    if (vocabulary_size <= needed) {
      throw UsageError(
          fmt::format("learn_subwords_size: {} is too small; the bytes and this "
                      "text's characters alone take about {}",
                      vocabulary_size, needed));
    }
    throw RunError(fmt::format("SentencePiece could not learn a model: {}", status.message()));
  }
  return make_subword_model(SubwordType::sentencepiece, std::move(bytes), "the learned model");
}

LearnedMerges learn_merges(const WordCounts& words, std::size_t most, bool follows_tokenizer) {
  MergeLearner learner(words, follows_tokenizer);
  LearnedMerges merges{.text = "#version: 0.2\n"};
  for (; merges.count < most; ++merges.count) {
    const std::optional<std::string> line = learner.merge_next();
    if (!line) break;
    merges.text.append(*line) += '\n';
  }
  return merges;
}

}  // namespace onmt
