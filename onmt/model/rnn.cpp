#include "onmt/model/rnn.h"

#include <utility>

#include "onmt/device/upload.h"
#include "onmt/model/time_steps.h"
#include "onmt/ops/linear.h"

namespace onmt {

class Rnn::StepwiseDecoding final : public Decoding {
 public:
  StepwiseDecoding(const Rnn& model, const Sequences& source)
      : model_(model), pass_(model.decoder_, model.encode(source, {}), source.ranges) {}

  at::Tensor advance(const NextTokens& next) override {
    const at::Tensor rows =
        upload(next.parents.empty() ? next.sentences : next.parents, model_.parameters().device());
    pass_.select_rows([&](const at::Tensor& state) { return state.index_select(0, rows); });
    const at::Tensor embedded = model_.embed(
        Side::target, {.ids = next.tokens, .positions = std::vector(next.tokens.size(), length_++)},
        {});
    return pass_.step(ops::linear(embedded, model_.decoder_.layers[0].input), {}, next.sentences,
                      next.source_scores);
  }

 private:
  const Rnn& model_;
  RnnDecoderPass pass_;
  std::int32_t length_ = 0;
};

Rnn::Rnn(const ModelOptions& options, const RnnOptions& rnn, BothSides<TokenId> vocabulary_sizes,
         at::ScalarType operand_type, at::Device device)
    : Model(options, vocabulary_sizes, operand_type, device),
      encoder_(parameters(), options, rnn),
      decoder_(parameters(), options, rnn) {}

EncodedSource Rnn::encode(const Sequences& source, const SequenceDropout& dropout) const {
  return encoder_.encode(embed(Side::source, source, dropout), source, dropout);
}

at::Tensor Rnn::run(const Pass& pass) const {
  const TimeSteps steps(pass.target, /*is_reversed=*/false, parameters().operand_type(),
                        parameters().device());
  std::vector<ops::RowRange> sentences;
  for (const std::int32_t sentence : steps.order())
    sentences.push_back(pass.source.ranges[static_cast<std::size_t>(sentence)]);
  RnnDecoderPass decoder(decoder_, encode(pass.source, pass.dropout.source), std::move(sentences));
  decoder.select_rows(steps.sorted());

  const auto from_embeddings =
      steps.split(ops::linear(steps.arrange(embed(Side::target, pass.target, pass.dropout.target)),
                              decoder_.layers[0].input));
  std::vector<at::Tensor> outputs;
  for (std::size_t step = 0; step < steps.count(); ++step) {
    const at::Tensor& from_embedding = from_embeddings[step];
    decoder.select_rows(
        [&](const at::Tensor& state) { return first_rows(state, from_embedding.size(0)); });
    outputs.push_back(decoder.step(from_embedding, pass.dropout.target.of_rows(steps.rows(step))));
  }
  return steps.join(outputs);
}

std::unique_ptr<Decoding> Rnn::start_decoding(const Sequences& source) const {
  return std::make_unique<StepwiseDecoding>(*this, source);
}

}  // namespace onmt
