#pragma once

#include <string>
#include <vector>

#include "onmt/ops/base/backend.h"
#include "onmt/runtime/device.h"

// Decides which of the CUDA back end's ops a process uses. The card, the driver and the libraries
// may be ones that they have never met, so each first runs on small inputs of odd shapes.
namespace onmt::ops::cuda {

struct Replacement {
  std::string op;
  std::string reason;
};

// Runs each op of `backend` on the device, forward and backward, and compares it with its reference
// on the CPU. Takes those that disagree or throw out of the back end, and returns them. Throws
// RunError if one has left the device unusable.
std::vector<Replacement> remove_faulty_ops(Backend& backend, at::Device device,
                                           at::ScalarType compute_type);

// Installs the ops that pass, or with KernelChoice::reference none, and logs what is used. The
// launcher must have been set. Throws RunError if even stock operators fail on the device.
void install_checked_backend(const Device& device, KernelChoice choice);

}  // namespace onmt::ops::cuda
