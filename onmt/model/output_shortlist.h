#pragma once

#include <memory>
#include <utility>

#include "data/shortlist.h"
#include "onmt/ops/cpu/listed_output.h"

namespace onmt {

// A shortlist, with a model's output layer laid out for it. That model owns it, and its weights
// were packed after ParameterSet::expect_shortlist.
struct OutputShortlist {
  OutputShortlist(std::shared_ptr<const Shortlist> shortlist, const ops::Linear& layer)
      : tokens(std::move(shortlist)), output(layer, tokens->common()) {}

  std::shared_ptr<const Shortlist> tokens;
  ops::cpu::ListedOutput output;
};

}  // namespace onmt
