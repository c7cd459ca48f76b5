#include "data/batching.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "data/base/random.h"

namespace onmt {

std::vector<TokenLink> EncodedPair::links() const {
  std::vector<TokenLink> all;
  for (auto rest = link_numbers; !rest.empty(); rest = rest.subspan(TokenLink::kNumbers))
    all.push_back({rest[0], rest[1], rest[2], rest[3]});
  return all;
}

void EncodedPairs::add(const EncodedPair& pair) {
  constexpr std::size_t kChunkIds = 1 << 15;
  if (chunks_.empty() || chunks_.back().size() >= kChunkIds) {
    if (!chunks_.empty()) chunks_.back().shrink_to_fit();
    chunks_.emplace_back();
  }
  std::vector<TokenId>& ids = chunks_.back();
  entries_.push_back({.line = pair.line,
                      .chunk = static_cast<std::uint32_t>(chunks_.size() - 1),
                      .offset = static_cast<std::uint32_t>(ids.size()),
                      .source_size = static_cast<std::uint32_t>(pair.source.size()),
                      .target_size = static_cast<std::uint32_t>(pair.target.size()),
                      .corpus = pair.corpus,
                      .link_numbers = static_cast<std::uint32_t>(pair.link_numbers.size())});
  ids.insert(ids.end(), pair.source.begin(), pair.source.end());
  ids.insert(ids.end(), pair.target.begin(), pair.target.end());
  ids.insert(ids.end(), pair.link_numbers.begin(), pair.link_numbers.end());
  link_numbers_ += pair.link_numbers.size();
  source_tokens_ += pair.source.size();
  target_tokens_ += pair.target.size();
}

void EncodedPairs::append(EncodedPairs other) {
  for (; !other.entries_.empty(); other.entries_.pop_front()) {
    entries_.emplace_back(other.entries_.front()).chunk +=
        static_cast<std::uint32_t>(chunks_.size());
  }
  for (auto& chunk : other.chunks_) chunks_.push_back(std::move(chunk));
  source_tokens_ += other.source_tokens_;
  target_tokens_ += other.target_tokens_;
  link_numbers_ += other.link_numbers_;
}

BatchLimit batch_limit(const Settings& settings, std::string_view size_key, std::string_view unit) {
  if (unit == "tokens")
    return {.size = settings.count_or(size_key, 4096), .unit = BatchUnit::tokens};
  return {.size = settings.count_or(size_key, 64), .unit = BatchUnit::sentences};
}

BatchPlan plan_batches(std::span<const std::size_t> lengths, BatchLimit limit,
                       std::optional<std::uint64_t> shuffle_key) {
  std::vector<std::uint32_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0U);
  if (shuffle_key) Random(derive_key(*shuffle_key, RandomUse::pair_order, {})).shuffle(order);
  std::ranges::stable_sort(order, {}, [&](std::uint32_t item) { return lengths[item]; });

  BatchPlan plan;
  for (const std::uint32_t item : order) {
    // Lengths only rise, so the newcomer is the batch's longest.
    const std::size_t cost = limit.unit == BatchUnit::tokens ? lengths[item] : 1;
    if (plan.empty()) plan.emplace_back();
    while (!plan.back().empty() && (plan.back().size() + 1) * cost > limit.size) {
      std::vector<std::uint32_t>& full = plan.back();
      const std::size_t excess = full.size() < limit.multiple ? 0 : full.size() % limit.multiple;
      std::vector<std::uint32_t> next(full.end() - static_cast<std::ptrdiff_t>(excess), full.end());
      full.resize(full.size() - excess);
      plan.push_back(std::move(next));
    }
    plan.back().push_back(item);
  }
  if (shuffle_key) Random(derive_key(*shuffle_key, RandomUse::batch_order, {})).shuffle(plan);
  return plan;
}

BatchPlan plan_batches(const EncodedPairs& pairs, BatchLimit limit,
                       std::optional<std::uint64_t> shuffle_key) {
  std::vector<std::size_t> lengths(pairs.size());
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const std::size_t source = pairs[index].source.size();
    const std::size_t target = pairs[index].target.size();
    lengths[index] = limit.joins_sides ? source + target : std::max(source, target + 2);
  }
  return plan_batches(lengths, limit, shuffle_key);
}

EncodedPairs gather_batch(const EncodedPairs& pairs, std::span<const std::uint32_t> indices) {
  EncodedPairs batch;
  for (const std::uint32_t index : indices) batch.add(pairs[index]);
  return batch;
}

EncodedPairs with_half_reversed(const EncodedPairs& batch, std::uint64_t key,
                                std::optional<TokenId> source_end) {
  EncodedPairs mixed;
  std::vector<TokenId> source;
  std::vector<std::int32_t> links;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    EncodedPair pair = batch[index];
    if (index % 2 == key % 2 && !pair.target.empty()) {
      source.assign(pair.target.begin(), pair.target.end());
      if (source_end) source.push_back(*source_end);
      pair.target = pair.source.first(pair.source.size() - (source_end ? 1 : 0));
      pair.source = source;
      links.clear();
      for (const auto& [from, from_end, to, to_end] : pair.links())
        TokenLink{to, to_end, from, from_end}.append_to(links);
      pair.link_numbers = links;
    }
    mixed.add(pair);
  }
  return mixed;
}

}  // namespace onmt
