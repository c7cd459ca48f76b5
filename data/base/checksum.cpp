#include "data/base/checksum.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <memory>
#include <new>

namespace onmt {

std::uint64_t checksum(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::uint64_t checksum_in_parts(const BytesStream& stream) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  stream([&](std::string_view part) { XXH3_64bits_update(state.get(), part.data(), part.size()); });
  return XXH3_64bits_digest(state.get());
}

std::array<std::uint64_t, 2> wide_checksum(std::string_view bytes, std::uint64_t seed) {
  const XXH128_hash_t value = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return {value.high64, value.low64};
}

std::string to_hex(std::uint64_t value) {
  return fmt::format("{:016x}", value);
}

}  // namespace onmt
