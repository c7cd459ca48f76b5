#pragma once

#include <ATen/core/Tensor.h>

#include <string>

#include "onmt/runtime/distributed/network.h"

// Thin wrappers around NCCL, which sums gradients between GPUs. They work on the current card, and
// are implemented in cuda/nccl.cpp, or in no_nccl.cpp for a build without NCCL.
namespace onmt::nccl {

// One rank makes the id and sends it to the others. Throws UsageError in a build without NCCL.
std::string make_id();
// Waits for all ranks.
void start(const std::string& id, network::Membership membership);

// Starts summing a contiguous fp32 or bf16 tensor over all ranks, in place, after the work that is
// queued.
network::Poll sum(const at::Tensor& values);

// Cancels what is under way, so that the card can be read again.
void stop();

}  // namespace onmt::nccl
