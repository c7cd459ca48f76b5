#include "data/base/errors.h"
#include "onmt/runtime/distributed/nccl.h"

namespace onmt::nccl {
namespace {

[[noreturn]] void refuse() {
  throw UsageError("several GPUs need NCCL, and this build has none; run one rank");
}

}  // namespace

std::string make_id() {
  refuse();
}

void start(const std::string& /*id*/, network::Membership /*membership*/) {
  refuse();
}

network::Poll sum(const at::Tensor& /*values*/) {
  refuse();
}

void stop() {}

}  // namespace onmt::nccl
