#include "onmt/ops/ops.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <utility>

#include "onmt/runtime/long_work.h"

namespace onmt::ops {

PendingLoss output_loss(const at::Tensor& hidden, const Linear& layer,
                        std::span<const std::int32_t> targets,
                        const std::optional<Objective>& objective,
                        std::optional<std::int64_t> chunk_rows) {
  const Backend& backend = backend_of(hidden);
  const at::Tensor input = hidden.to(layer.compute_type()).contiguous();
  const at::Tensor gradient = objective ? at::empty(input.sizes(), input.options()) : at::Tensor();
  const std::int64_t most_rows =
      chunk_rows.value_or(static_cast<std::int64_t>(backend.footprint.loss_chunk_rows));
  PendingLoss totals{.tokens = std::ssize(targets) - std::ranges::count(targets, kNoTarget)};
  std::optional<Parameter> wide;
  if (layer.weight->needs_widening() && !backend.footprint.widens_loss_in_slices)
    wide = widened(*layer.weight, 0, layer.weight->value.size(0));
  for (std::int64_t first = 0; first < input.size(0); first += most_rows) {
    note_progress();
    throw_if_stopping();
    const std::int64_t rows = std::min(most_rows, input.size(0) - first);
    totals +=
        backend.chunk_loss({.hidden = input.detach().narrow(0, first, rows),
                            .gradient = objective ? gradient.narrow(0, first, rows) : gradient,
                            .targets = targets.subspan(static_cast<std::size_t>(first),
                                                       static_cast<std::size_t>(rows))},
                           wide ? Linear{&*wide, layer.bias} : layer, objective);
  }
  if (objective && input.requires_grad()) input.backward(gradient);
  return totals;
}

// What the backward functions of all steps share.
struct StepLinear::Shared {
  LinearPasses passes;
  bool trains = false;
  // The steps whose part of the parameters' gradients has not been added yet.
  std::vector<at::Tensor> gradients;
  std::vector<at::Tensor> inputs;
  std::int64_t rows = 0;

  void gather(const at::Tensor& gradient, const at::Tensor& input) {
    if (!trains) return;
    gradients.push_back(gradient);
    inputs.push_back(input);
    rows += input.size(0);
    if (rows >= kGatheredRows) add_gradients();
  }

  void add_gradients() {
    if (std::exchange(rows, 0) == 0) return;
    const at::Tensor gradient = at::cat(std::exchange(gradients, {}));
    const at::Tensor input = at::cat(std::exchange(inputs, {}));
    passes.add_gradients(gradient, input);
  }
};

StepLinear::StepLinear(const Linear& layer)
    : shared_(std::make_shared<Shared>(
          Shared{.passes = backend_of(layer.weight->value).linear_passes(layer),
                 .trains = layer.trains()})),
      anchor_(record(at::empty({0}, layer.weight->value.options()), {}, layer.trains(),
                     [shared = shared_](const at::Tensor& /*nothing*/) {
                       shared->add_gradients();
                       return Operands{};
                     })) {}

at::Tensor StepLinear::operator()(const at::Tensor& input) const {
  const at::Tensor values = shared_->passes.cast(input.detach());
  return record(shared_->passes.forward(values), {input, anchor_}, /*trains_parameters=*/false,
                [shared = shared_, values, type = input.scalar_type(),
                 passes_on = input.requires_grad()](const at::Tensor& gradient) -> Operands {
                  shared->gather(gradient, values);
                  return {passes_on ? shared->passes.input_gradient(gradient, type) : at::Tensor()};
                });
}

}  // namespace onmt::ops
