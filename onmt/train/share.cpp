#include "onmt/train/share.h"

#include <algorithm>
#include <vector>

namespace onmt {

PairRange share_of_step(std::span<const EncodedPairs> batches, network::Membership self,
                        bool prefers_whole_batches) {
  std::vector<std::size_t> first_pairs{0};
  std::vector<std::uint64_t> midpoints;  // Of each pair, on a line where its cost is its length.
  std::uint64_t total = 0;
  for (const EncodedPairs& batch : batches) {
    first_pairs.push_back(first_pairs.back() + batch.size());
    for (std::size_t pair = 0; pair < batch.size(); ++pair) {
      // The decoder and the output layer make a target token cost about two of the source.
      const std::uint64_t cost = batch[pair].source.size() + (2 * (batch[pair].target.size() + 1));
      midpoints.push_back(total + (cost / 2));
      total += cost;
    }
  }
  const auto start_of = [&](std::size_t rank) -> std::size_t {
    if (prefers_whole_batches && batches.size() % self.count == 0)
      return first_pairs[batches.size() / self.count * rank];
    return static_cast<std::size_t>(std::ranges::lower_bound(midpoints, total * rank / self.count) -
                                    midpoints.begin());
  };
  return {.begin = start_of(self.rank), .end = start_of(self.rank + 1)};
}

}  // namespace onmt
