#include "onmt/model/make_model.h"

#include "onmt/model/rnn.h"
#include "onmt/model/transformer.h"

namespace onmt {

std::unique_ptr<Model> make_model(const ModelOptions& options, BothSides<TokenId> vocabulary_sizes,
                                  at::ScalarType operand_type, at::Device device) {
  if (options.rnn)
    return std::make_unique<Rnn>(options, *options.rnn, vocabulary_sizes, operand_type, device);
  return std::make_unique<Transformer>(options, vocabulary_sizes, operand_type, device);
}

}  // namespace onmt
