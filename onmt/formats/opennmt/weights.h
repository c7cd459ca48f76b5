#pragma once

#include "onmt/formats/foreign_weights.h"
#include "onmt/formats/imported_model.h"

namespace onmt {

// Takes all the weights. It first sets the description's biases to those that are among them.
std::unique_ptr<Model> model_from_opennmt_py(ForeignWeights& weights,
                                             ModelDescription& description);

}  // namespace onmt
