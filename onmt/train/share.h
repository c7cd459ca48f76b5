#pragma once

#include <span>

#include "onmt/runtime/distributed/network.h"
#include "onmt/train/memory/micro_batcher.h"

namespace onmt {

// The pairs of a step that one rank works on; there may be none. The ranks' shares follow each
// other and cost about the same. With `prefers_whole_batches` none is split if their number
// allows: on a GPU a small piece takes almost as long as a full one.
PairRange share_of_step(std::span<const EncodedPairs> batches, network::Membership self,
                        bool prefers_whole_batches);

}  // namespace onmt
