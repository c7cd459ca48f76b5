#include "onmt/model/rnn/rnn.h"

#include <utility>

#include "onmt/model/rnn/time_steps.h"
#include "onmt/ops/ops.h"
#include "onmt/runtime/device.h"

namespace onmt {

class Rnn::StepwiseDecoding final : public Decoding {
 public:
  explicit StepwiseDecoding(const Rnn& model) : model_(model) {}

  [[nodiscard]] bool takes_sentences_midway() const override { return false; }

  void add(const Sequences& source) override {
    pass_.reset();
    pass_ =
        std::make_unique<RnnDecoderPass>(model_.decoder_, model_.encode(source, {}), source.ranges);
    first_sentence_ = sentences_added_;
    sentences_added_ += static_cast<std::int32_t>(source.ranges.size());
    length_ = 0;
  }

  DecodedStep advance(const NextTokens& next, std::span<const AttentionView> views) override {
    std::vector<std::int32_t> sentences = next.sentences;
    for (std::int32_t& sentence : sentences) sentence -= first_sentence_;
    const at::Tensor rows =
        upload(length_ == 0 ? sentences : next.parents, model_.parameters().device());
    pass_->select_rows([&](const at::Tensor& state) { return state.index_select(0, rows); });
    const at::Tensor embedded = model_.embed(
        Side::target, {.ids = next.tokens, .positions = std::vector(next.tokens.size(), length_++)},
        {});
    at::Tensor attention;
    const at::Tensor hidden = pass_->step(ops::linear(embedded, model_.decoder_.layers[0].input),
                                          {}, sentences, views.empty() ? nullptr : &attention);
    return {.hidden = hidden, .attention = std::vector(views.size(), attention)};
  }

 private:
  const Rnn& model_;
  std::unique_ptr<RnnDecoderPass> pass_;  // Of the sentences that were added last.
  std::int32_t first_sentence_ = 0;
  std::int32_t sentences_added_ = 0;
  std::int32_t length_ = 0;
};

Rnn::Rnn(const ModelSpec& spec, const RnnSpec& rnn, BothSides<TokenId> vocabulary_sizes,
         at::ScalarType compute_type, at::Device device)
    : Model(spec, vocabulary_sizes, compute_type, device),
      encoder_(parameters(), spec, rnn),
      decoder_(parameters(), spec, rnn) {}

EncodedSource Rnn::encode(const Sequences& source, const SequenceDropout& dropout) const {
  return encoder_.encode(embed(Side::source, source, dropout), source, dropout);
}

at::Tensor Rnn::run(const Pass& pass) const {
  const TimeSteps steps(pass.target, /*is_reversed=*/false, parameters().compute_type(),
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

std::unique_ptr<Decoding> Rnn::start_decoding() const {
  return std::make_unique<StepwiseDecoding>(*this);
}

}  // namespace onmt
