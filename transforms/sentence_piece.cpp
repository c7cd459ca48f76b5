#include "transforms/sentence_piece.h"

#include "transforms/subwords/piece_encoder.h"

namespace onmt {
namespace {

// OpenNMT-py's way to write a line break within a line.
constexpr std::string_view kLineBreak = "\uFF5Fnewline\uFF60";

class SentencePiece final : public Segmenter {
 public:
  explicit SentencePiece(const PipelineSettings& settings)
      : encoders_{{settings.subword_models.source, settings.sampling.source},
                  {settings.subword_models.target, settings.sampling.target}} {}

  void reverse(Tokens& target) const override {
    target = split_tokens(replace_all(encoders_.target.model().decode(target), "\n", kLineBreak));
  }

 protected:
  void segment(Side side, Tokens& tokens, Random* random) override {
    std::string text = join_tokens(tokens);
    const bool has_break = text.find(kLineBreak) != std::string::npos;
    if (has_break) text = replace_all(text, kLineBreak, "\n");
    tokens.clear();
    encoders_[side].encode(text, random, tokens);
    if (!has_break) return;
    for (std::string& piece : tokens) piece = replace_all(piece, "\n", kLineBreak);
  }

 private:
  BothSides<PieceEncoder> encoders_;
};

}  // namespace

std::unique_ptr<Transform> make_sentence_piece(const PipelineSettings& settings) {
  return std::make_unique<SentencePiece>(settings);
}

}  // namespace onmt
