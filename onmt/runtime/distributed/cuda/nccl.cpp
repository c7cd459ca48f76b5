#include <c10/core/Event.h>
#include <c10/cuda/CUDAStream.h>
#include <fmt/format.h>
#include <nccl.h>

#include <cstdlib>
#include <iterator>
#include <memory>
#include <utility>

#include "data/base/errors.h"
#include "onmt/runtime/distributed/nccl.h"

namespace onmt::nccl {
namespace {

ncclComm_t communicator = nullptr;

// By default NCCL allocates an algorithm's buffers when a sum first chooses it, and by then the
// card may be full. The user's own value wins.
// NOLINTNEXTLINE(concurrency-mt-unsafe): before main there is one thread.
[[maybe_unused]] const int kConnectsAtStart = ::setenv("NCCL_RUNTIME_CONNECT", "0", /*replace=*/0);

void check_nccl(ncclResult_t result) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  throw RunError(
      fmt::format("the GPUs cannot reach each other: {} ({}); NCCL_DEBUG=INFO tells more",
                  ncclGetErrorString(result), ncclGetLastError(communicator)));
}

}  // namespace

std::string make_id() {
  ncclUniqueId id{};
  check_nccl(ncclGetUniqueId(&id));
  return {std::begin(id.internal), std::end(id.internal)};
}

void start(const std::string& id, network::Membership membership) {
  ncclUniqueId unique{};
  id.copy(std::data(unique.internal), std::size(unique.internal));
  check_nccl(ncclCommInitRank(&communicator, static_cast<int>(membership.count), unique,
                              static_cast<int>(membership.rank)));
}

network::Poll sum(const at::Tensor& values) {
  const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream();
  check_nccl(ncclAllReduce(values.data_ptr(), values.data_ptr(),
                           static_cast<std::size_t>(values.numel()),
                           values.scalar_type() == at::kFloat ? ncclFloat : ncclBfloat16, ncclSum,
                           communicator, stream.stream()));
  auto summed = std::make_shared<c10::Event>(at::kCUDA);
  summed->record(stream);
  return [summed] {
    ncclResult_t result = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(communicator, &result));
    check_nccl(result);
    return summed->query();
  };
}

void stop() {
  if (communicator != nullptr) ncclCommAbort(std::exchange(communicator, nullptr));
}

}  // namespace onmt::nccl
