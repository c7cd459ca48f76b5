#pragma once

#include <array>
#include <span>
#include <string_view>

#include "data/options/option.h"

// The table of optimizers. To add one, write its UpdateRule (optimizer.h) in a file of its own and
// give it a row here. The choices of `optim`, the help, the memory plan, the checkpoint and
// train_from all follow from those two.
//
// onmt-preprocess reads this header too, and does not link the rules. So code that builds without
// LibTorch may use kOptimizers only at compile time.
namespace onmt {

struct OptimizerOptions {
  std::string_view name = "sgd";  // Of a row below; never an alias.
  double max_grad_norm = 5;       // 0 is no clipping.
  double weight_decay = 0;
  bool decouples_decay = false;  // As in AdamW.

  // Each of the rest is an option of one optimizer, and its value here is the default.
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double accumulator_start = 0;
  double muon_momentum = 0.95;
  double muon_rate_scale = 1;
};

// An option that only one optimizer has.
struct OptimizerField {
  std::string_view key;
  double OptimizerOptions::* member;
  Range range;
  std::string_view help;
};

// What recipes and the help know of an optimizer.
struct OptimizerInfo {
  std::string_view name;     // A value of `optim`, and the name that checkpoints store.
  std::string_view aliases;  // Further values of `optim`, separated by spaces.
  std::string_view help;     // Sentences for the help of `optim`, if it needs any.
  std::span<const OptimizerField> fields;
  std::string_view companion;  // An optimizer that updates some parameters, with its own fields.
};

struct UpdateRule;

struct OptimizerRow {
  OptimizerInfo info;
  const UpdateRule* rule;
};

extern const UpdateRule kSgdRule;
extern const UpdateRule kAdamRule;
extern const UpdateRule kAdagradRule;
extern const UpdateRule kAdadeltaRule;
extern const UpdateRule kAdafactorRule;
extern const UpdateRule kMuonRule;

inline constexpr std::array kAdamFields{
    OptimizerField{"adam_beta1", &OptimizerOptions::beta1, kBelowOne, "Decay of Adam's mean."},
    OptimizerField{"adam_beta2", &OptimizerOptions::beta2, kBelowOne,
                   "Decay of Adam's mean square."},
    OptimizerField{"adam_eps", &OptimizerOptions::epsilon, kAboveZero,
                   "Added to the root of the mean square."}};

inline constexpr std::array kAdagradFields{
    OptimizerField{"adagrad_accumulator_init",
                   &OptimizerOptions::accumulator_start,
                   {},
                   "The value at which Adagrad's sums of squared gradients start."}};

inline constexpr std::array kMuonFields{
    OptimizerField{"muon_momentum", &OptimizerOptions::muon_momentum, kBelowOne,
                   "Decay of Muon's mean gradient."},
    OptimizerField{"muon_rate_scale", &OptimizerOptions::muon_rate_scale, kAboveZero,
                   "The matrices that Muon updates get the learning rate times this."}};

// In the order of the help.
inline constexpr std::array kOptimizers{
    OptimizerRow{{.name = "sgd"}, &kSgdRule},
    OptimizerRow{{.name = "adam",
                  .aliases = "adamw fusedadam sparseadam adamw8bit pagedadamw8bit pagedadamw32bit",
                  .help = "fusedadam and sparseadam mean adam, and the names that end in bit mean "
                          "adamw.",
                  .fields = kAdamFields},
                 &kAdamRule},
    OptimizerRow{{.name = "adagrad", .fields = kAdagradFields}, &kAdagradRule},
    OptimizerRow{{.name = "adadelta"}, &kAdadeltaRule},
    OptimizerRow{
        {.name = "adafactor",
         .help = "adafactor multiplies the learning rate by the root mean square of each weight."},
        &kAdafactorRule},
    OptimizerRow{{.name = "muon",
                  .help = "muon orthogonalizes the updates of the layers' matrices, leaves the "
                          "other parameters to adam, and takes adam's learning rates.",
                  .fields = kMuonFields,
                  .companion = "adam"},
                 &kMuonRule},
};

}  // namespace onmt
