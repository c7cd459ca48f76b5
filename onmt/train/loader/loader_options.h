#pragma once

#include <cstddef>
#include <vector>

#include "data/batching.h"
#include "data/options/settings.h"
#include "onmt/train/step/step_options.h"

// The options that decide which pairs form a batch, and how many batches form a step.
namespace onmt {

struct LoaderOptions {
  BatchLimit batch;
  std::size_t bucket_size = 262144;  // In pairs.
  std::size_t workers = 2;           // At least 1.
};

// The group "Batches" of the page of options.
std::vector<OptionSpec> batch_rows();

LoaderOptions loader_options(const Settings& settings);
BatchLimit valid_batch_limit(const Settings& settings);
// The batches that each rank takes in a step. Throws UsageError if the stages are malformed.
Scheduled<std::size_t> accumulation(const Settings& settings);

}  // namespace onmt
