#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "data/base/file.h"

// Thin wrappers around MPI, implemented in mpi/network.cpp, or in no_network.cpp for a build
// without MPI. Any thread may call them. Only start and finish wait for other ranks.
namespace onmt::network {

struct Membership {
  std::size_t rank = 0;
  std::size_t count = 1;
};

// These two throw UsageError in a build without MPI.
Membership start();
// The path of the mpiexec that belongs to the MPI library in use, or else just "mpiexec".
Path launcher();

void finish();
// Ends every rank, whatever it is doing.
[[noreturn]] void abort(int status);

// Advances an operation that has been started, and returns whether it is done. The operation's
// buffers must live until then.
using Poll = std::function<bool()>;

// `all` has a part for each rank, and this rank's is filled in.
Poll all_gather(std::span<std::byte> all);
Poll broadcast_from_first(std::span<std::byte> bytes);
Poll sum(std::span<float> values);
// The same for bf16 numbers, given as their bits.
Poll sum_bf16(std::span<std::uint16_t> values);

struct Message {
  std::size_t sender = 0;
  std::string text;
};

// Short messages, beside the operations above. Those between two ranks keep their order.
void send(std::size_t rank, std::string text);
std::optional<Message> receive();

}  // namespace onmt::network
