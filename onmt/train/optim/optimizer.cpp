#include "onmt/train/optim/optimizer.h"

#include <ATen/ops/zeros_like.h>
#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/base/json.h"

namespace onmt {
namespace {

template <class Visit>
void for_each_tensor(const std::vector<ops::Trained>& all, const Visit& visit) {
  for (const auto& [parameter, mean, mean_square] : all) {
    if (!mean.defined()) continue;
    visit("optimizer.mean.", *parameter, mean);
    visit("optimizer.mean_square.", *parameter, mean_square);
  }
}

}  // namespace

Optimizer::Optimizer(const OptimizerOptions& options, const ParameterSet& parameters)
    : options_(options) {
  for (const ops::Parameter& parameter : parameters.all()) {
    if (!parameter.trains()) continue;
    const auto moment = [&] {
      return options.kind == OptimizerKind::adam ? at::zeros_like(parameter.value) : at::Tensor();
    };
    trained_.push_back({.parameter = &parameter, .mean = moment(), .mean_square = moment()});
  }
}

void Optimizer::update(double rate, double gradient_norm, double gradient_factor) {
  const bool clips = options_.max_grad_norm > 0 && gradient_norm > options_.max_grad_norm;
  const double scale = gradient_factor * (clips ? options_.max_grad_norm / gradient_norm : 1);
  if (options_.kind == OptimizerKind::adam) {
    ops::adam_update(trained_, {.rate = rate,
                                .beta1 = options_.beta1,
                                .beta2 = options_.beta2,
                                .epsilon = options_.epsilon,
                                .number = moment_updates_ + 1,
                                .gradient_scale = scale,
                                .weight_decay = options_.weight_decay,
                                .decouples_decay = options_.decouples_decay});
  } else {
    ops::sgd_update(trained_, rate * scale, 1 - (rate * options_.weight_decay));
  }
  ++updates_;
  ++moment_updates_;
}

void Optimizer::add_state_to(TensorFileContent& content) const {
  content.metadata["optimizer"] = Json{
      {"optim", name_of(options_.kind)},
      {"updates", updates_},
      {"moment_updates",
       moment_updates_}}.dump();
  for_each_tensor(trained_, [&](const std::string& prefix, const ops::Parameter& parameter,
                                const at::Tensor& tensor) {
    content.tensors.emplace_back(prefix + parameter.name, tensor);
  });
}

void Optimizer::read_state(const StoredValues& stored, const Inheritance& inherits) {
  if (!inherits.step) return;
  const TensorFile& file = stored.file();
  const Json state = parse_json(file.metadata("optimizer"));
  updates_ = state.at("updates");
  if (!inherits.moments) return;
  if (const std::string kind = state.at("optim"); kind != name_of(options_.kind)) {
    throw UsageError(
        fmt::format("cannot continue from {}: optim is {}, and {} in the checkpoint; "
                    "its state suits only that optimizer, so restore optim, or start a new run "
                    "with train_from and reset_optim: states",
                    file.name(), name_of(options_.kind), kind));
  }
  moment_updates_ = state.at("moment_updates");
  for_each_tensor(trained_, [&](const std::string& prefix, const ops::Parameter& parameter,
                                const at::Tensor& tensor) {
    if (const std::string name = prefix + parameter.name; !file.has_tensor(name)) {
      throw UsageError(fmt::format(
          "cannot continue from {}: it has no {}, since that part was frozen; start a new run "
          "with train_from and reset_optim: states",
          file.name(), name));
    }
    stored.read_into(prefix, parameter, tensor);
  });
}

}  // namespace onmt
