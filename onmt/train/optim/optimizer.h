#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "onmt/model/parameter_set.h"
#include "onmt/train/optim/optimizer_options.h"

// Turns gradients into new weights. An UpdateRule is what differs between optimizers, and the class
// Optimizer is what they share: the state's tensors, clipping and counting.
namespace onmt {

// An fp32 tensor that an optimizer keeps for one parameter. Checkpoints store it as
// optimizer.{name}.{the parameter's name}.
struct StateTensor {
  std::string_view name;
  std::vector<std::int64_t> shape;
  double start = 0;  // The first value of each element.
  // Its rows are the parameter's, so update_vocab moves them with their tokens.
  bool follows_rows = true;
  at::Tensor values;  // The Optimizer allocates them.
};

struct TrainedParameter {
  const ops::Parameter* parameter = nullptr;
  std::vector<StateTensor> state;
};

struct UpdateStep {
  double rate = 0;
  double gradient_scale = 1;  // Gradients count multiplied by this, which clips and unscales them.
  std::int64_t number = 1;    // Counts the updates from 1, and restarts with the state.
  at::Tensor scratch;         // A vector of fp32; undefined unless the rule asks for it.
};

struct UpdateRule {
  // Describes a parameter's state. The parameter may be on the meta device.
  std::vector<StateTensor> (*state)(const ops::Parameter& parameter,
                                    const OptimizerOptions& options);
  // Changes the values and the state, refreshes the compute weights and zeroes the gradients. It
  // must not wait for the device, and the memory plan leaves no room for large temporaries.
  void (*update)(std::span<const TrainedParameter> all, const OptimizerOptions& options,
                 const UpdateStep& step);
  // The size of UpdateStep::scratch; null if it needs none. The parameters may be on the meta
  // device.
  std::int64_t (*scratch_elements)(const ParameterSet& parameters) = nullptr;
};

// The rest serves rules that are made of ATen operators and have no kernel of their own.

// Turns a gradient into the one to follow: scaled, and with the weight decay added.
void prepare_gradient(const ops::Parameter& parameter, const OptimizerOptions& options,
                      const UpdateStep& step);
// Refreshes the compute weight and zeroes the gradient.
void finish_update(const ops::Parameter& parameter);

// The same run of elements of each of a parameter's tensors, as vectors.
struct UpdateSlice {
  at::Tensor value;
  at::Tensor gradient;  // Already prepared. The rule may overwrite it.
  std::vector<at::Tensor> state;
  at::Tensor scratch;  // With unspecified values.
};

// A whole update for a rule that treats each element alone, and whose state has the parameter's
// shape. Slices keep the scratch memory small, whatever the size of a parameter.
void update_in_slices(std::span<const TrainedParameter> all, const OptimizerOptions& options,
                      const UpdateStep& step,
                      const std::function<void(const UpdateSlice&)>& update);

// The scratch_elements of a rule that calls it.
std::int64_t slice_elements(const ParameterSet& parameters);

struct UpdateCounts {
  std::int64_t of_run = 0;    // The learning rate follows this.
  std::int64_t of_state = 0;  // Fewer if train_from has reset the state.
};

// Updates the parameters that train. The Learner owns it, and only the training thread calls it.
class Optimizer {
 public:
  // The parameters outlive this object.
  Optimizer(const OptimizerOptions& options, const ParameterSet& parameters);

  // The tensor memory that such an object takes. The parameters may be on the meta device.
  static std::uint64_t bytes_for(const OptimizerOptions& options, const ParameterSet& parameters);

  // Leaves the gradients at zero. They count multiplied by `gradient_factor`, and their joint L2
  // norm is then `gradient_norm`, which is finite and decides the clipping.
  void update(double rate, double gradient_norm, double gradient_factor = 1);

  // All that a checkpoint saves and restores.
  [[nodiscard]] std::string_view name() const { return options_.name; }
  [[nodiscard]] UpdateCounts& counts() { return counts_; }
  [[nodiscard]] const std::vector<TrainedParameter>& trained() const { return trained_; }

 private:
  OptimizerOptions options_;
  const UpdateRule& rule_;
  std::vector<TrainedParameter> trained_;
  UpdateCounts counts_;
  at::Tensor scratch_;
};

// The moving average of the weights, which validation and checkpoints use in their place. With a
// decay of 0 it holds and does nothing. The Learner owns it, and only the training thread calls it.
class WeightAverage {
 public:
  // The parameters outlive this object.
  WeightAverage(const WeightAverageOptions& options, const ParameterSet& parameters);

  // Sets the average to the parameters' current values.
  void restart();
  // Call it after the update with this number, from 1.
  void update(std::int64_t number);

  // The parameters that train, and the average of each; none of the latter if the decay is 0.
  [[nodiscard]] const std::vector<const ops::Parameter*>& trained() const { return trained_; }
  [[nodiscard]] const std::vector<at::Tensor>& averages() const { return averages_; }

  // While one exists, the parameters hold the average. Their gradients must be zero.
  class InUse {
   public:
    explicit InUse(WeightAverage& average) : average_(average) { average_.swap(); }
    InUse(const InUse&) = delete;
    InUse& operator=(const InUse&) = delete;
    ~InUse() { average_.swap(); }

   private:
    WeightAverage& average_;
  };

 private:
  // Exchanges the values and their averages without allocating a tensor.
  void swap();

  WeightAverageOptions options_;
  std::vector<const ops::Parameter*> trained_;
  std::vector<at::Tensor> averages_;
};

}  // namespace onmt
