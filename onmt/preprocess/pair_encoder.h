#pragma once

#include <optional>

#include "data/storage/ids_file.h"
#include "transforms/pipeline.h"

namespace onmt {

// Text pairs in, ids out. Each thread needs its own. The vocabularies outlive it.
class PairEncoder {
 public:
  PairEncoder(const PipelineSettings& settings, const Vocabularies& vocabularies)
      : pipeline_(settings, &vocabularies), vocabularies_(vocabularies) {}

  // The visitor is called for each pair, dropped or not. See Pipeline::apply for the key.
  void encode(std::span<const TextPair> pairs, std::optional<std::uint64_t> training_key,
              const IdsVisitor& visit);

 private:
  Pipeline pipeline_;
  const Vocabularies& vocabularies_;
};

}  // namespace onmt
