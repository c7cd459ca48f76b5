#include "onmt/preprocess/corpus.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <system_error>
#include <vector>

#include "data/base/checksum.h"
#include "data/base/random.h"
#include "onmt/log/log.h"

namespace onmt {

std::optional<std::uint64_t> Corpus::training_key(std::uint64_t seed, std::uint64_t pass) const {
  if (options.is_validation()) return std::nullopt;
  return derive_key(seed, RandomUse::transforms, {checksum(options.name), pass});
}

std::vector<const Corpus*> validation_corpora(const std::vector<Corpus>& corpora) {
  std::vector<const Corpus*> found;
  for (const Corpus& corpus : corpora) {
    if (corpus.options.is_validation())
      found.insert(corpus.options.name == kValidCorpus ? found.begin() : found.end(), &corpus);
  }
  return found;
}

PairEncoder::PairEncoder(const CorpusOptions& corpus, const Vocabularies& vocabularies)
    : pipeline_(corpus.pipeline, &vocabularies), vocabularies_(vocabularies), corpus_(corpus.name) {
  if (corpus.uses_alignments) pipeline_.follow_alignments(corpus.pipeline.marks);
}

void PairEncoder::encode(std::span<const TextPair> pairs, std::optional<std::uint64_t> training_key,
                         const IdsVisitor& visit) {
  TokenPair tokens;
  std::vector<std::int32_t> link_numbers;
  for (const TextPair& pair : pairs) {
    if (const auto reason = pipeline_.apply(pair, tokens, training_key); !reason.empty()) {
      visit({.line = pair.line}, reason);
      continue;
    }
    link_numbers.clear();
    if (const auto& links = pipeline_.links()) {
      for (const TokenLink& link : *links) link.append_to(link_numbers);
    } else {
      log::repeated_warning("pairs without their alignment",
                            fmt::format("Corpus {}, line {} goes without its alignment: its words "
                                        "cannot be followed through the transforms",
                                        corpus_, pair.line));
    }
    visit({.source = pipeline_.source_ids(tokens.source, vocabularies_.source),
           .target = vocabularies_.target.encode(tokens.target),
           .line = pair.line,
           .link_numbers = link_numbers},
          "");
  }
}

std::size_t workers_for(std::size_t blocks, std::size_t threads) {
  return std::clamp<std::size_t>(blocks / 8, 1, threads);
}

void for_each_in_parallel(std::size_t items, std::size_t workers,
                          const std::function<void(std::size_t, std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&](std::size_t worker) {
    try {
      for (std::size_t item = next++; item < items; item = next++) work(worker, item);
    } catch (...) {
      next = items;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t worker = 1; worker < workers; ++worker) {
    try {
      others.push_back(std::async(std::launch::async, take_turns, worker));
    } catch (const std::system_error&) {
      break;  // There is no room for another thread, and fewer give the same result.
    }
  }
  take_turns(0);
  for (auto& other : others) other.get();
}

}  // namespace onmt
