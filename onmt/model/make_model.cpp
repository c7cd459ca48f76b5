#include "onmt/model/make_model.h"

#include "onmt/model/rnn/rnn.h"
#include "onmt/model/transformer/transformer.h"

namespace onmt {

std::unique_ptr<Model> make_model(const ModelSpec& options, BothSides<TokenId> vocabulary_sizes,
                                  at::ScalarType compute_type, at::Device device) {
  if (options.rnn)
    return std::make_unique<Rnn>(options, *options.rnn, vocabulary_sizes, compute_type, device);
  return std::make_unique<Transformer>(options, vocabulary_sizes, compute_type, device);
}

}  // namespace onmt
