#include "onmt/model/factory/make_model.h"

#include "onmt/model/rnn/rnn.h"
#include "onmt/model/transformer/transformer.h"

namespace onmt {

std::unique_ptr<Model> make_model(const ModelSpec& spec, BothSides<TokenId> vocabulary_sizes,
                                  at::ScalarType compute_type, at::Device device) {
  if (spec.rnn)
    return std::make_unique<Rnn>(spec, *spec.rnn, vocabulary_sizes, compute_type, device);
  return std::make_unique<Transformer>(spec, vocabulary_sizes, compute_type, device);
}

std::uint64_t pass_bytes(const PassMemory& pass, const MicroBatchShape& shape, PassKind kind) {
  if (pass.model.rnn) return rnn_pass_bytes(pass, *pass.model.rnn, shape, kind);
  return transformer_pass_bytes(pass, shape, kind);
}

}  // namespace onmt
