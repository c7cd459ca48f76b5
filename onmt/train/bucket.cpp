#include "onmt/train/bucket.h"

#include <algorithm>
#include <future>
#include <utility>

#include "onmt/log/log.h"

namespace onmt {

BucketReader::BucketReader(std::vector<const Corpus*> corpora, const Vocabularies& vocabularies,
                           std::size_t workers)
    : corpora_(std::move(corpora)), vocabularies_(vocabularies), workers_(workers) {
  for (const Corpus* corpus : corpora_) pipelines_.emplace_back(corpus->options.pipeline);
}

Bucket BucketReader::read_in_turn(std::span<const BlockSlice> slices,
                                  const std::stop_token& stop) const {
  Bucket bucket;
  const auto encode = [&](const Vocabulary& vocabulary, const Tokens& tokens) {
    auto ids = vocabulary.encode(tokens);
    bucket.unknown_tokens +=
        static_cast<std::uint64_t>(std::ranges::count(ids, vocabulary.specials().unknown));
    return ids;
  };
  TokenPair tokens;
  for (const BlockSlice& slice : slices) {
    if (stop.stop_requested()) break;
    const std::vector<TextPair> block = corpora_[slice.corpus]->stored.read_block(slice.block);
    for (const TextPair& pair : std::span(block).subspan(slice.begin, slice.end - slice.begin)) {
      const std::string_view reason =
          pipelines_[slice.corpus].apply(pair.source, pair.target, tokens);
      if (!reason.empty()) {
        ++bucket.dropped[std::string(reason)];
        continue;
      }
      bucket.pairs.add({.source = encode(vocabularies_.source, tokens.source),
                        .target = encode(vocabularies_.target, tokens.target),
                        .corpus = static_cast<std::uint32_t>(slice.corpus),
                        .line = pair.line});
    }
  }
  return bucket;
}

Bucket BucketReader::read(std::span<const BlockSlice> slices, const std::stop_token& stop) const {
  const auto read_share = [&](std::size_t worker) {
    const std::size_t begin = slices.size() * worker / workers_;
    return read_in_turn(slices.subspan(begin, (slices.size() * (worker + 1) / workers_) - begin),
                        stop);
  };
  std::vector<std::future<Bucket>> others;
  for (std::size_t worker = 1; worker < workers_; ++worker) {
    others.push_back(std::async(std::launch::async, read_share, worker));
  }
  Bucket bucket = read_share(0);
  for (auto& other : others) {
    Bucket share = other.get();
    bucket.pairs.append(std::move(share.pairs));
    for (const auto& [reason, pairs] : share.dropped) bucket.dropped[reason] += pairs;
    bucket.unknown_tokens += share.unknown_tokens;
  }
  return bucket;
}

void report_unknown_tokens(std::string_view subject, const Bucket& bucket) {
  const std::size_t tokens =
      bucket.pairs.source_tokens() + bucket.pairs.predicted_tokens() - bucket.pairs.size();
  if (bucket.unknown_tokens * 10 <= tokens) return;
  log::warning(
      "{}: {} of {} tokens are not in the vocabulary. If the text or its transforms have "
      "changed, run onmt-preprocess -overwrite",
      subject, bucket.unknown_tokens, tokens);
}

}  // namespace onmt
