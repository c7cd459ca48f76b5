#include "onmt/train/loader/loader_options.h"

#include <algorithm>

#include "data/options/fields.h"

namespace onmt {
namespace {

Fields<LoaderOptions> loader_fields() {
  using namespace option_kinds;
  return {
      choice("batch_type", "sents", "sents tokens",
             "Unit of batch_size. Tokens are sentences times the batch's longest max(source, "
             "target + 2)."),
      integer("batch_size", "", kPositive,
              "Most sentences or tokens in a batch; a longer pair is a batch of its own. Unset: 64 "
              "sentences or 4096 tokens."),
      integer("batch_size_multiple", "1", kPositive,
              "A full batch gives up pairs until their number is a multiple of this."),
      staged(integer("accum_count", "1", kPositive, "Batches per step and rank.")),
      staged(
          integer("accum_steps", "0", {}, "The step after which each value of accum_count holds.")),
      choice("valid_batch_type", "", "sents tokens",
             "Unit of valid_batch_size. Unset: batch_type."),
      integer("valid_batch_size", "", kPositive,
              "It changes speed and memory, not the result. Unset: as for training."),
      field("bucket_size", &LoaderOptions::bucket_size, kPositive,
            "Pairs that are read, shuffled and sorted together."),
      field("num_workers", &LoaderOptions::workers, {.max = 256},
            "Background threads that transform a bucket; 0 means 1. The batches do not depend on "
            "it.")};
}

}  // namespace

std::vector<OptionSpec> batch_rows() {
  return loader_fields().options();
}

LoaderOptions loader_options(const Settings& settings) {
  LoaderOptions options = loader_fields().read(settings);
  options.workers = std::max<std::size_t>(options.workers, 1);
  options.batch = batch_limit(settings, "batch_size", settings.text("batch_type"));
  options.batch.multiple = settings.count("batch_size_multiple");
  return options;
}

BatchLimit valid_batch_limit(const Settings& settings) {
  const std::string unit = settings.text_or("valid_batch_type", settings.text("batch_type"));
  const bool is_as_in_training =
      !settings.has("valid_batch_size") && unit == settings.text("batch_type");
  return batch_limit(settings, is_as_in_training ? "batch_size" : "valid_batch_size", unit);
}

Scheduled<std::size_t> accumulation(const Settings& settings) {
  const StageReader reader(settings, "accum_steps");
  Scheduled<std::size_t> scheduled{.stages = {}};
  for (std::size_t stage = 0; stage < reader.stages(); ++stage) {
    scheduled.stages.push_back(
        {.after_step = reader.after_step(stage),
         .value = static_cast<std::size_t>(reader.number("accum_count", stage))});
  }
  return scheduled;
}

}  // namespace onmt
