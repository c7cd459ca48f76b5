#pragma once

#include <optional>
#include <vector>

#include "data/batching.h"
#include "onmt/train/bucket.h"
#include "onmt/train/step.h"

namespace onmt {

// Scores the validation corpus in sub-batches, without gradients or dropout. It reads the corpus a
// bucket at a time, so its size does not matter.
class Validator {
 public:
  // Throws DataError if the transforms leave no pair. The corpus and vocabularies outlive this
  // object.
  Validator(const Corpus& corpus, const Vocabularies& vocabularies, BatchLimit batch);

  // Returns nothing if a stop signal cuts it short.
  [[nodiscard]] std::optional<PassTotals> validate(const Transformer& model) const;

 private:
  BucketReader reader_;
  std::vector<std::vector<BlockSlice>> buckets_;
  SpecialIds specials_;
  BatchLimit batch_;
};

}  // namespace onmt
