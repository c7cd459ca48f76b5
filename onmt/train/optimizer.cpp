#include "onmt/train/optimizer.h"

#include <ATen/ops/zeros_like.h>
#include <fmt/format.h>

#include <cmath>

#include "data/errors.h"
#include "data/json.h"

namespace onmt {
namespace {

std::string_view name_of(OptimizerKind kind) {
  return kind == OptimizerKind::adam ? "adam" : "sgd";
}

template <class Visit>
void for_each_tensor(const std::map<std::string, ops::AdamMoments>& moments, const Visit& visit) {
  for (const auto& [parameter, pair] : moments) {
    visit("optimizer.mean." + parameter, pair.mean);
    visit("optimizer.mean_square." + parameter, pair.mean_square);
  }
}

}  // namespace

Optimizer::Optimizer(const OptimizerOptions& options, const ParameterSet& parameters)
    : options_(options) {
  for (const ops::Parameter& parameter : parameters.all()) {
    if (!parameter.trains()) continue;
    trained_.push_back(&parameter);
    if (options.kind != OptimizerKind::adam) continue;
    moments_[parameter.name] = {.mean = at::zeros_like(parameter.value),
                                .mean_square = at::zeros_like(parameter.value)};
  }
}

double Optimizer::gradient_norm() const {
  double squares = 0;
  for (const ops::Parameter* parameter : trained_)
    squares += ops::sum_of_squares(parameter->gradient);
  return std::sqrt(squares);
}

void Optimizer::update(double rate, double gradient_norm) {
  const bool clips = options_.max_grad_norm > 0 && gradient_norm > options_.max_grad_norm;
  const ops::AdamStep step{.rate = rate,
                           .beta1 = options_.beta1,
                           .beta2 = options_.beta2,
                           .epsilon = options_.epsilon,
                           .number = ++updates_,
                           .gradient_scale = clips ? options_.max_grad_norm / gradient_norm : 1};
  for (const ops::Parameter* parameter : trained_) {
    if (options_.kind == OptimizerKind::adam) {
      ops::adam_update(*parameter, moments_.at(parameter->name), step);
    } else {
      ops::sgd_update(*parameter, rate * step.gradient_scale);
    }
  }
}

void Optimizer::add_state_to(TensorFileContent& content) const {
  content.metadata["optimizer"] =
      Json{{"optim", name_of(options_.kind)}, {"updates", updates_}}.dump();
  for_each_tensor(moments_, [&](const std::string& name, const at::Tensor& tensor) {
    content.tensors.emplace_back(name, tensor);
  });
}

void Optimizer::read_state(const TensorFile& file) {
  const Json state = parse_json(file.metadata("optimizer"));
  if (const std::string stored = state.at("optim"); stored != name_of(options_.kind)) {
    throw UsageError(
        fmt::format("cannot continue from {}: optim is {}, and {} in the checkpoint; "
                    "its state suits only that optimizer, so restore optim",
                    file.name(), name_of(options_.kind), stored));
  }
  updates_ = state.at("updates");
  for_each_tensor(moments_, [&](const std::string& name, const at::Tensor& tensor) {
    file.read_into(name, tensor);
  });
}

}  // namespace onmt
