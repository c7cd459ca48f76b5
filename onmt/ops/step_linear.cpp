#include "onmt/ops/step_linear.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <utility>
#include <vector>

#include "onmt/ops/cpu/affine.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {

// Works outside autograd.
class StepLinear::Shared {
 public:
  explicit Shared(const Linear& layer)
      : layer_(layer), is_plain_(uses_plain_form(layer.weight->value)) {
    if (is_plain_ && layer.bias != nullptr) bias_ = layer.bias->value.to(layer.compute_type());
  }

  [[nodiscard]] at::Tensor operand_of(const at::Tensor& input) const {
    return is_plain_ ? input.to(layer_.compute_type()).contiguous()
                     : cpu::operand_for(layer_, input);
  }

  [[nodiscard]] at::Tensor forward(const at::Tensor& input) const {
    if (!is_plain_) return cpu::affine_forward(input, layer_);
    const at::Tensor weight = layer_.weight->compute_weight.t();
    return bias_.defined() ? bias_.addmm(input, weight) : input.mm(weight);
  }

  [[nodiscard]] at::Tensor input_gradient(const at::Tensor& gradient, at::ScalarType type) const {
    return is_plain_ ? gradient.mm(layer_.weight->compute_weight).to(type)
                     : cpu::input_gradient(gradient, layer_, type);
  }

  void gather(const at::Tensor& gradient, const at::Tensor& input) {
    if (!layer_.trains()) return;
    gradients_.push_back(gradient);
    inputs_.push_back(input);
    rows_ += input.size(0);
    if (rows_ >= kGatheredRows) add_gradients();
  }

  void add_gradients() {
    if (std::exchange(rows_, 0) == 0) return;
    const at::Tensor gradient = at::cat(std::exchange(gradients_, {}));
    const at::Tensor input = at::cat(std::exchange(inputs_, {}));
    if (!is_plain_) {
      cpu::add_affine_gradients(cpu::view(gradient), cpu::view(input), layer_);
      return;
    }
    if (layer_.weight->trains()) layer_.weight->gradient.add_(gradient.t().mm(input));
    if (trains(layer_.bias))
      layer_.bias->gradient.add_(gradient.sum(0, /*keepdim=*/false, at::kFloat));
  }

 private:
  Linear layer_;
  bool is_plain_;
  at::Tensor bias_;  // In the operand type, for the plain form.
  std::vector<at::Tensor> gradients_;
  std::vector<at::Tensor> inputs_;
  std::int64_t rows_ = 0;
};

StepLinear::StepLinear(const Linear& layer)
    : shared_(std::make_shared<Shared>(layer)),
      anchor_(record(at::empty({0}, layer.weight->value.options()), {}, layer.trains(),
                     [shared = shared_](const at::Tensor& /*nothing*/) {
                       shared->add_gradients();
                       return Operands{};
                     })) {}

at::Tensor StepLinear::operator()(const at::Tensor& input) const {
  const at::Tensor values = shared_->operand_of(input.detach());
  return record(shared_->forward(values), {input, anchor_}, /*trains_parameters=*/false,
                [shared = shared_, values, type = input.scalar_type(),
                 passes_on = input.requires_grad()](const at::Tensor& gradient) -> Operands {
                  shared->gather(gradient, values);
                  return {passes_on ? shared->input_gradient(gradient, type) : at::Tensor()};
                });
}

}  // namespace onmt::ops
