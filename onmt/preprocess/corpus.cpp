#include "onmt/preprocess/corpus.h"

#include "data/checksum.h"
#include "data/random.h"

namespace onmt {

std::optional<std::uint64_t> Corpus::training_key(std::uint64_t seed, std::uint64_t pass) const {
  if (options.is_validation()) return std::nullopt;
  return derive_key(seed, RandomUse::transforms, {checksum(options.name), pass});
}

}  // namespace onmt
