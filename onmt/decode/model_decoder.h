#pragma once

#include <memory>

#include "onmt/decode/beam_search.h"
#include "onmt/model/model.h"

namespace onmt {

// Lets search drive a model over one batch of sentences.
class ModelDecoder final : public NextTokenModel {
 public:
  // The model outlives this object.
  ModelDecoder(const Model& model, const Sequences& source);

  at::Tensor advance(std::span<const Extension> rows) override;

 private:
  const Model& model_;
  std::unique_ptr<Decoding> decoding_;
  bool has_started_ = false;
};

}  // namespace onmt
