#include "onmt/ops/cuda/start_up_check.h"

#include <ATen/ops/addmm.h>
#include <ATen/ops/ones.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <optional>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/ops/base/record.h"
#include "onmt/ops/cuda/backend.h"
#include "onmt/ops/cuda/probes.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/long_work.h"

namespace onmt::ops::cuda {
namespace {

// Turing, the oldest architecture that the kernels are compiled for.
constexpr int kLeastCapability = 75;

// A card sums in another order, and the two forms round 16-bit numbers at different places.
double tolerance_of(at::ScalarType type) {
  if (type == at::kFloat) return 2e-3;  // This allows for TF32, which a user may have turned on.
  return type == at::kHalf ? 1e-2 : 4e-2;
}

std::string_view first_line(const std::exception& error) {
  const std::string_view message = error.what();
  return message.substr(0, message.find('\n'));
}

// Loads cuBLAS and uses the allocator with stock operators alone. So a card that cannot run them is
// not blamed on a kernel, and the context has its working size when the budget measures it.
void start_libraries(const Device& device) {
  try {
    const at::Tensor matrix = upload(at::ones({16, 16}, device.compute_type), device.place);
    static_cast<void>(at::addmm(matrix[0], matrix, matrix).mm(matrix.t()).cpu());
  } catch (const std::exception& error) {
    // Virtual GPUs and some containers lack the driver's calls that growing segments need.
    const bool is_of_driver = first_line(error).find("CUDA driver error") != std::string_view::npos;
    throw RunError(
        fmt::format("the {} fails at a first small product with '{}'; {}use -device cpu",
                    device.name, first_line(error),
                    is_of_driver ? "set PYTORCH_ALLOC_CONF=expandable_segments:False, or " : ""));
  }
}

std::optional<std::string> find_fault(const Probe& probe, const Backend& backend, at::Device device,
                                      at::ScalarType type) {
  const std::vector<at::Tensor> expected = probe.results(reference_backend(), at::kCPU, type);
  std::vector<at::Tensor> found;
  try {
    found = probe.results(backend, device, type);
  } catch (const std::exception& error) {
    return fmt::format("it fails with '{}'", first_line(error));
  }
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const auto error = found[index].sub(expected[index]).norm().item<double>() /
                       (expected[index].norm().item<double>() + 1e-9);
    if (!(error <= tolerance_of(type))) return fmt::format("its relative error is {:.2g}", error);
  }
  return std::nullopt;
}

// After an illegal access, CUDA refuses all further work of the process.
void require_usable(at::Device device, const Replacement& last) {
  try {
    forget_failed_backward();
    static_cast<void>(at::ones({1}, at::TensorOptions(device)).cpu());
  } catch (const std::exception&) {
    throw RunError(fmt::format(
        "the GPU cannot go on after the start-up check of the kernel for {}: {}. Run again with "
        "-kernels reference",
        last.op, last.reason));
  }
}

}  // namespace

std::vector<Replacement> remove_faulty_ops(Backend& backend, at::Device device,
                                           at::ScalarType compute_type) {
  const c10::AutoGradMode gradients(true);
  const Backend whole = backend;
  std::vector<Replacement> replaced;
  for (const Probe& probe : probes()) {
    const auto fault = find_fault(probe, whole, device, compute_type);
    if (!fault) continue;
    require_usable(device, replaced.emplace_back(std::string(probe.op), *fault));
    probe.remove(backend);
  }
  return replaced;
}

void install_checked_backend(const Device& device, KernelChoice choice) {
  const LongWork loading_libraries;
  start_libraries(device);
  Backend backend = make_backend();
  const bool is_too_old = device.capability < kLeastCapability;
  if (choice == KernelChoice::reference || is_too_old) {
    if (choice != KernelChoice::reference)
      log::warning("The {} is older than Turing, so it runs slower, stock kernels", device.name);
    // The working space of LibTorch's attention is the same whoever calls it.
    install_gpu_backend({.footprint = {.attention_bytes = backend.footprint.attention_bytes}});
    log::info("Kernels: LibTorch's reference operators");
    return;
  }
  const Stopwatch watch;
  const auto replaced = remove_faulty_ops(backend, device.place, device.compute_type);
  for (const auto& [op, reason] : replaced)
    log::warning("The kernel for {} is replaced by its reference, since {}", op, reason);
  install_gpu_backend(backend);
  log::info("Kernels: {} of {} passed their check, in {:.1f} s", probes().size() - replaced.size(),
            probes().size(), watch.seconds());
}

}  // namespace onmt::ops::cuda
