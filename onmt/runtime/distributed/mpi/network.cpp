#include <c10/util/BFloat16.h>
#include <dlfcn.h>
#include <mpi.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <list>
#include <mutex>
#include <thread>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/runtime/distributed/network.h"

namespace onmt::network {
namespace {

constexpr int kTag = 0;
// Short enough to be sent without the receiver's help.
constexpr std::size_t kMostMessageBytes = 2000;

struct Outgoing {
  std::string text;
  MPI_Request request = MPI_REQUEST_NULL;
};

// One thread at a time is the most that every MPI library allows.
std::mutex& mutex() {
  static std::mutex instance;
  return instance;
}

std::list<Outgoing>& outgoing() {
  static std::list<Outgoing> instance;
  return instance;
}

void check(int result) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(result, text.data(), &length);
  throw RunError(std::string("the ranks cannot reach each other: ") + text.data());
}

bool is_done(MPI_Request& request) {
  int done = 0;
  check(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
  return done != 0;
}

template <class Begin>
Poll begun(const Begin& begin) {
  const std::scoped_lock lock(mutex());
  MPI_Request request = MPI_REQUEST_NULL;
  check(begin(&request));
  return [request]() mutable {
    const std::scoped_lock polling(mutex());
    return is_done(request);
  };
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
void add_bf16(void* terms, void* sums, int* count, MPI_Datatype* /*type*/) {
  for (int index = 0; index < *count; ++index)
    static_cast<c10::BFloat16*>(sums)[index] += static_cast<c10::BFloat16*>(terms)[index];
}

}  // namespace

Membership start() {
  int provided = 0;
  int rank = 0;
  int count = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  if (provided < MPI_THREAD_SERIALIZED)
    throw UsageError("this MPI library lacks MPI_THREAD_SERIALIZED; use one built for threads");
  check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  check(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  check(MPI_Comm_size(MPI_COMM_WORLD, &count));
  return {.rank = static_cast<std::size_t>(rank), .count = static_cast<std::size_t>(count)};
}

Path launcher() {
  Dl_info library{};
  if (::dladdr(::dlsym(RTLD_DEFAULT, "PMPI_Init"), &library) == 0) return "mpiexec";
  const Path beside = Path(library.dli_fname).parent_path() / "../bin/mpiexec";
  return path_exists(beside) ? beside.lexically_normal() : "mpiexec";
}

void finish() {
  const std::scoped_lock lock(mutex());
  for (Outgoing& message : outgoing()) check(MPI_Wait(&message.request, MPI_STATUS_IGNORE));
  check(MPI_Finalize());
}

void abort(int status) {
  // If MPI itself is stuck, the launcher still sees this process fail.
  constexpr std::chrono::seconds kPatience(3);
  std::thread([status, kPatience] {
    std::this_thread::sleep_for(kPatience);
    std::_Exit(status);
  }).detach();
  const std::scoped_lock lock(mutex());
  MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

Poll all_gather(std::span<std::byte> all) {
  return begun([&](MPI_Request* request) {
    int count = 1;
    check(MPI_Comm_size(MPI_COMM_WORLD, &count));
    return MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all.data(),
                          static_cast<int>(all.size()) / count, MPI_BYTE, MPI_COMM_WORLD, request);
  });
}

Poll broadcast_from_first(std::span<std::byte> bytes) {
  return begun([&](MPI_Request* request) {
    return MPI_Ibcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0, MPI_COMM_WORLD,
                      request);
  });
}

Poll sum(std::span<float> values) {
  return begun([&](MPI_Request* request) {
    return MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT,
                          MPI_SUM, MPI_COMM_WORLD, request);
  });
}

Poll sum_bf16(std::span<std::uint16_t> values) {
  return begun([&](MPI_Request* request) {
    static MPI_Op addition = MPI_OP_NULL;
    if (addition == MPI_OP_NULL) check(MPI_Op_create(add_bf16, /*commute=*/1, &addition));
    return MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                          MPI_UINT16_T, addition, MPI_COMM_WORLD, request);
  });
}

void send(std::size_t rank, std::string text) {
  const std::scoped_lock lock(mutex());
  text.resize(std::min(text.size(), kMostMessageBytes));
  Outgoing& message = outgoing().emplace_back(std::move(text));
  check(MPI_Isend(message.text.data(), static_cast<int>(message.text.size()), MPI_BYTE,
                  static_cast<int>(rank), kTag, MPI_COMM_WORLD, &message.request));
}

std::optional<Message> receive() {
  const std::scoped_lock lock(mutex());
  outgoing().remove_if([](Outgoing& message) { return is_done(message.request); });
  int has_come = 0;
  int bytes = 0;
  MPI_Status status{};
  check(MPI_Iprobe(MPI_ANY_SOURCE, kTag, MPI_COMM_WORLD, &has_come, &status));
  if (has_come == 0) return std::nullopt;
  check(MPI_Get_count(&status, MPI_BYTE, &bytes));
  Message message{.sender = static_cast<std::size_t>(status.MPI_SOURCE),
                  .text = std::string(static_cast<std::size_t>(bytes), '\0')};
  check(MPI_Recv(message.text.data(), bytes, MPI_BYTE, status.MPI_SOURCE, kTag, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE));
  return message;
}

}  // namespace onmt::network
