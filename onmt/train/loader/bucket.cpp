#include "onmt/train/loader/bucket.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <utility>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/runtime/long_work.h"

namespace onmt {

BucketReader::BucketReader(std::vector<const Corpus*> corpora, const Vocabularies& vocabularies,
                           std::size_t workers, std::uint64_t seed)
    : corpora_(std::move(corpora)), vocabularies_(vocabularies), workers_(workers), seed_(seed) {}

std::uint32_t BucketReader::read_stored_ids(const BlockSlice& slice, const IdsVisitor& add) const {
  const Corpus& corpus = *corpora_[slice.corpus];
  std::uint32_t next = slice.begin;
  if (corpus.ids.empty()) return next;
  const BlockPlace place = corpus.stored.place(slice.block);
  try {
    corpus.ids[place.shard].read(place.block, slice.begin, slice.end,
                                 [&](const EncodedPair& pair, std::string_view drop_reason) {
                                   add(pair, drop_reason);
                                   ++next;
                                 });
  } catch (const std::runtime_error& error) {
    // The ids are disposable, and another recipe may have replaced them.
    std::call_once(*warned_of_ids_, [&] {
      log::warning("{}. Training goes on from the text, with the same batches", error.what());
    });
  }
  return next;
}

Bucket BucketReader::read_in_turn(std::span<const BlockSlice> slices,
                                  const std::stop_token& stop) const {
  Bucket bucket;
  std::size_t current = 0;  // The encoder's corpus. A bucket's slices are grouped by corpus.
  std::optional<PairEncoder> encoder;
  const IdsVisitor add = [&](EncodedPair pair, std::string_view drop_reason) {
    if (!drop_reason.empty()) {
      ++bucket.dropped[std::string(drop_reason)];
      if (drop_reason != kAnswerCutOff) return;
      log::repeated_warning(
          "answers cut off",
          fmt::format("Corpus {}, line {} is skipped: its prompt fills src_seq_length_trunc, so no "
                      "token of it counts toward the loss",
                      corpora_[current]->options.name, pair.line));
      return;
    }
    pair.corpus = static_cast<std::uint32_t>(current);
    bucket.pairs.add(pair);
    // Such a vocabulary has no token to spare for unknown text, and needs none.
    if (vocabularies_.target.specials().unknown == vocabularies_.target.specials().end) return;
    bucket.unknown_tokens += static_cast<std::uint64_t>(
        std::ranges::count(pair.source, vocabularies_.source.specials().unknown) +
        std::ranges::count(pair.target, vocabularies_.target.specials().unknown));
  };
  for (const BlockSlice& slice : slices) {
    if (stop.stop_requested()) break;
    note_progress();
    if (std::exchange(current, slice.corpus) != slice.corpus) encoder.reset();
    const std::uint32_t begin = read_stored_ids(slice, add);
    if (begin == slice.end) continue;
    const Corpus& corpus = *corpora_[slice.corpus];
    if (!encoder) encoder.emplace(corpus.options, vocabularies_);
    const TextBlock block = corpus.stored.read_block(slice.block);
    encoder->encode(std::span(block.pairs).subspan(begin, slice.end - begin),
                    corpus.training_key(seed_, slice.pass), add);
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
    add_to(bucket.dropped, share.dropped);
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

ValidationSet::ValidationSet(const Corpus& corpus, const Vocabularies& vocabularies,
                             BatchLimit batch)
    : corpus_(&corpus), reader_({&corpus}, vocabularies, /*workers=*/1, /*seed=*/0), batch_(batch) {
  constexpr std::size_t kBlocksPerBucket = 16;
  for (std::size_t block = 0; block < corpus.stored.blocks(); ++block) {
    if (block % kBlocksPerBucket == 0) buckets_.emplace_back();
    buckets_.back().push_back({.block = block, .end = corpus.stored.block_pairs(block)});
  }
  const std::string& name = corpus.options.name;
  const std::string title = name == kValidCorpus ? "Validation data" : "Validation data " + name;
  std::uint64_t kept = 0;
  DropCounts dropped;
  for (const auto& slices : buckets_) {
    const Bucket bucket = reader_.read(slices);
    if (kept == 0) report_unknown_tokens(title, bucket);
    kept += bucket.pairs.size();
    tokens_ += bucket.pairs.source_tokens() + bucket.pairs.predicted_tokens();
    largest_bucket_bytes_ = std::max(largest_bucket_bytes_, bucket.pairs.bytes());
    add_to(dropped, bucket.dropped);
    for (std::size_t pair = 0; pair < bucket.pairs.size(); ++pair) {
      longest_.source = std::max(longest_.source, bucket.pairs[pair].source.size());
      longest_.target = std::max(longest_.target, bucket.pairs[pair].target.size() + 1);
    }
  }
  if (kept == 0) {
    throw DataError(fmt::format("the transforms leave no validation pair in corpus {}{}", name,
                                describe_drops(dropped)));
  }
  report_kept(title, kept, dropped);
}

void ValidationSet::for_each_batch(const std::function<bool(const EncodedPairs&)>& visit) const {
  for (const auto& slices : buckets_) {
    const Bucket bucket = reader_.read(slices);
    for (const auto& members : plan_batches(bucket.pairs, batch_, std::nullopt)) {
      if (!visit(gather_batch(bucket.pairs, members))) return;
    }
  }
}

}  // namespace onmt
