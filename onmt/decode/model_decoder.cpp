#include "onmt/decode/model_decoder.h"

#include <c10/core/GradMode.h>

#include "onmt/ops/linear.h"

namespace onmt {

ModelDecoder::ModelDecoder(const Model& model, const Sequences& source) : model_(model) {
  const c10::NoGradGuard no_gradients;
  decoding_ = model.start_decoding(source);
}

at::Tensor ModelDecoder::advance(std::span<const Extension> rows) {
  const c10::NoGradGuard no_gradients;
  NextTokens next;
  for (const Extension& row : rows) {
    next.tokens.push_back(row.token);
    next.sentences.push_back(static_cast<std::int32_t>(row.sentence));
    if (has_started_) next.parents.push_back(static_cast<std::int32_t>(row.parent));
  }
  has_started_ = true;
  const at::Tensor logits = ops::linear(decoding_->advance(next), model_.output_layer());
  return logits.log_softmax(1, at::kFloat).cpu();
}

}  // namespace onmt
