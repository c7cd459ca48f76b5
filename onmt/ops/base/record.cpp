#include "onmt/ops/base/record.h"

#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/custom_function.h>

#include <optional>
#include <utility>

#include "onmt/runtime/long_work.h"

namespace onmt::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Recording : torch::CustomClassHolder {
  at::Tensor output;
  Backward backward;
};

// The only autograd function, so that no other file includes its slow header.
struct Recorded : torch::autograd::Function<Recorded> {
  using Input = std::optional<at::Tensor>;

  static at::Tensor forward(AutogradContext* context, const Input& /*first*/,
                            const Input& /*second*/, const Input& /*third*/,
                            const at::Tensor& /*anchor*/,
                            const c10::intrusive_ptr<Recording>& recording) {
    context->saved_data["recording"] = c10::IValue::make_capsule(recording);
    // An alias, so that a backward function may hold the output without a reference cycle.
    return std::exchange(recording->output, {}).detach();
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    note_progress();
    throw_if_stopping();
    const auto recording = c10::static_intrusive_pointer_cast<Recording>(
        context->saved_data.at("recording").toCapsule());
    // Dropping the function frees the activations that it holds, layer by layer.
    auto [first, second, third] = std::exchange(recording->backward, {})(gradients[0].contiguous());
    return {std::move(first), std::move(second), std::move(third), {}, {}};
  }
};

Recorded::Input as_input(const at::Tensor& tensor) {
  return tensor.defined() ? Recorded::Input(tensor) : std::nullopt;
}

at::Tensor tracked(const at::Tensor& tensor, const Parameter& parameter) {
  return record(tensor, {}, parameter.trains(), [&parameter](const at::Tensor& gradient) {
    parameter.gradient.add_(gradient);
    return Operands{};
  });
}

}  // namespace

bool begins_recording() {
  note_progress();
  throw_if_stopping();
  return at::GradMode::is_enabled();
}

at::Tensor link_backward(const at::Tensor& output, const Operands& inputs, bool trains_parameters,
                         Backward backward) {
  const auto recording = c10::make_intrusive<Recording>();
  recording->output = output;
  recording->backward = std::move(backward);
  // Autograd records a function only if one of its inputs needs a gradient.
  const at::Tensor anchor = at::empty({0}).set_requires_grad(trains_parameters);
  return Recorded::apply(as_input(inputs[0]), as_input(inputs[1]), as_input(inputs[2]), anchor,
                         recording);
}

std::pair<at::Tensor, at::Tensor> record_pair(
    const at::Tensor& first, const at::Tensor& second, const Operands& inputs,
    bool trains_parameters,
    std::function<Operands(const at::Tensor& of_first, const at::Tensor& of_second)> backward) {
  if (!begins_recording()) return {first, second};
  // `second` is recorded as if it were made from `first`. So its backward function runs earlier,
  // and only puts its gradient aside.
  const auto aside = std::make_shared<at::Tensor>();
  const at::Tensor linked =
      link_backward(first, inputs, trains_parameters,
                    [aside, both = std::move(backward)](const at::Tensor& gradient) {
                      return both(gradient, std::exchange(*aside, {}));
                    });
  return {linked, link_backward(second, {linked}, /*trains_parameters=*/false,
                                [aside](const at::Tensor& gradient) {
                                  *aside = gradient;
                                  return Operands{};
                                })};
}

at::Tensor recomputed(const Operands& inputs, std::function<at::Tensor(const Operands&)> function) {
  const at::Tensor output = [&] {
    const c10::NoGradGuard no_gradients;
    return function(inputs);
  }();
  return record(output, inputs, /*trains_parameters=*/true,
                [inputs, again = std::move(function)](const at::Tensor& gradient) {
                  const c10::AutoGradMode gradients(true);
                  Operands leaves = inputs;
                  for (at::Tensor& leaf : leaves) {
                    if (leaf.defined()) leaf = leaf.detach().requires_grad_(leaf.requires_grad());
                  }
                  const at::Tensor repeated = again(leaves);
                  if (repeated.requires_grad()) repeated.backward(gradient);
                  for (at::Tensor& leaf : leaves) {
                    if (leaf.defined()) leaf = at::Tensor(leaf.grad());
                  }
                  return leaves;
                });
}

at::Tensor tracked_value(const Parameter& parameter) {
  return tracked(parameter.value, parameter);
}

at::Tensor tracked_compute_weight(const Parameter& parameter) {
  return tracked(parameter.compute_weight, parameter);
}

void forget_failed_backward() {
  const c10::AutoGradMode gradients(true);
  const at::Tensor nothing = at::empty({0}).set_requires_grad(true);
  nothing.backward(at::empty({0}));
}

}  // namespace onmt::ops
