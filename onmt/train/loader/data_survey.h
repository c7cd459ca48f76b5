#pragma once

#include <cstdint>
#include <vector>

#include "onmt/train/loader/loader.h"

// What can be told about the training data from a few of its blocks, whatever its size.
namespace onmt {

// The most memory that a Loader is expected to hold. It depends on the data and options alone.
std::uint64_t loader_bytes(const PreparedData& data, const LoaderOptions& options);

// Those of the manifest's longest training pairs that the transforms keep, each as a batch.
std::vector<EncodedPairs> longest_pairs(const PreparedData& data);

}  // namespace onmt
