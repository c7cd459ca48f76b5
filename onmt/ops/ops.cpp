#include "onmt/ops/ops.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>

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

PendingLoss twin_output_loss(const at::Tensor& hidden, const Linear& layer,
                             std::span<const std::int32_t> targets,
                             const TwinObjective& objective) {
  const Backend& backend = backend_of(hidden);
  const at::Tensor input = hidden.to(layer.compute_type()).contiguous();
  const at::Tensor gradient = at::zeros(input.sizes(), input.options());
  const std::int64_t tokens = std::ssize(targets);
  const auto by_twin = [](const at::Tensor& rows, std::int64_t each) {
    return rows.narrow(0, 0, 2 * each).unflatten(0, {2, each});
  };
  std::optional<Parameter> wide;
  if (layer.weight->needs_widening()) wide = widened(*layer.weight, 0, layer.weight->value.size(0));
  const LinearPasses passes =
      backend.linear_passes(wide ? Linear{&*wide, layer.bias} : layer, WeightUse::once);
  PendingLoss totals{.tokens = tokens - std::ranges::count(targets, kNoTarget)};
  for (std::int64_t first = 0; first < tokens;) {
    note_progress();
    throw_if_stopping();
    const auto room = static_cast<std::int64_t>(backend.footprint.twin_chunk_tokens(
        static_cast<std::size_t>(tokens - first), layer.compute_type()));
    const std::int64_t count = std::min(room, tokens - first);
    std::vector<std::int32_t> own(targets.begin() + first, targets.begin() + first + count);
    own.resize(static_cast<std::size_t>(room), kNoTarget);
    const at::Tensor chunk = at::zeros({2 * room, input.size(1)}, input.options());
    by_twin(chunk, room)
        .narrow(1, 0, count)
        .copy_(by_twin(input.detach(), tokens).narrow(1, first, count));
    const at::Tensor logits = passes.forward(chunk);
    totals += backend.twin_logit_gradient(logits, own, objective);
    by_twin(gradient, tokens)
        .narrow(1, first, count)
        .copy_(
            by_twin(passes.input_gradient(logits, input.scalar_type()), room).narrow(1, 0, count));
    passes.add_gradients(logits, chunk);
    first += count;
  }
  if (input.requires_grad()) input.backward(gradient);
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

StepLinear::StepLinear(const Linear& layer, std::size_t sentences)
    : shared_(std::make_shared<Shared>(Shared{
          .passes =
              backend_of(layer.weight->value)
                  .linear_passes(layer, c10::GradMode::is_enabled() && sentences >= kFewestForCopies
                                            ? WeightUse::repeated
                                            : WeightUse::once),
          .trains = layer.trains()})),
      forward_(std::exchange(shared_->passes.forward, {})),
      anchor_(record(at::empty({0}, layer.weight->value.options()), {}, layer.trains(),
                     [shared = shared_](const at::Tensor& /*nothing*/) {
                       shared->add_gradients();
                       return Operands{};
                     })) {}

at::Tensor StepLinear::operator()(const at::Tensor& input) const {
  const at::Tensor values = shared_->passes.cast(input.detach());
  return record(forward_(values), {input, anchor_}, /*trains_parameters=*/false,
                [shared = shared_, values, type = input.scalar_type(),
                 passes_on = input.requires_grad()](const at::Tensor& gradient) -> Operands {
                  shared->gather(gradient, values);
                  return {passes_on ? shared->passes.input_gradient(gradient, type) : at::Tensor()};
                });
}

}  // namespace onmt::ops
