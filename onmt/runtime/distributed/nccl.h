#pragma once

#include <ATen/core/Tensor.h>

#include <string>

#include "onmt/runtime/distributed/network.h"

// All that needs NCCL's header, and no decisions: cuda/nccl.cpp, or no_nccl.cpp in a build without
// it. It works on the current card.
namespace onmt::nccl {

// One rank makes it, for all. Throws UsageError in a build without NCCL.
std::string make_id();
// Waits for all ranks.
void start(const std::string& id, network::Membership membership);

// Of a contiguous fp32 tensor, in place, after the work that is queued.
network::Poll sum(const at::Tensor& values);

// Cancels what is under way, so that the card can be read again.
void stop();

}  // namespace onmt::nccl
