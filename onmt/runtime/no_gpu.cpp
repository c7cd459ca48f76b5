#include <stdexcept>

#include "onmt/runtime/gpu.h"

namespace onmt::gpu {
namespace {

[[noreturn]] void refuse() {
  throw std::logic_error("a GPU was used in a build without CUDA");
}

}  // namespace

Cards find_cards() {
  return {.why_none = "this build has no CUDA"};
}

std::uint64_t library_bytes() {
  return 0;
}

void use(c10::DeviceIndex /*card*/) {
  refuse();
}

Memory memory() {
  refuse();
}

void limit_pool(std::uint64_t /*bytes*/) {
  refuse();
}

void release_cache() {}

}  // namespace onmt::gpu
