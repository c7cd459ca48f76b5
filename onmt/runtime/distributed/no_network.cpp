#include "data/base/errors.h"
#include "onmt/runtime/distributed/network.h"

namespace onmt::network {
namespace {

[[noreturn]] void refuse() {
  throw UsageError(
      "several ranks need MPI, and this build has none; run one rank, with a larger accum_count");
}

}  // namespace

Membership start() {
  refuse();
}

Path launcher() {
  refuse();
}

void finish() {
  refuse();
}

void abort(int /*status*/) {
  refuse();
}

Poll all_gather(std::span<std::byte> /*all*/) {
  refuse();
}

Poll broadcast_from_first(std::span<std::byte> /*bytes*/) {
  refuse();
}

Poll sum(std::span<float> /*values*/) {
  refuse();
}

Poll sum_bf16(std::span<std::uint16_t> /*values*/) {
  refuse();
}

void send(std::size_t /*rank*/,
          std::string /*text*/) {  // NOLINT(performance-unnecessary-value-param)
  refuse();
}

std::optional<Message> receive() {
  refuse();
}

}  // namespace onmt::network
