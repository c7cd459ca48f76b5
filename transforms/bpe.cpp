#include "transforms/bpe.h"

#include <utility>

#include "transforms/subwords/bpe_model.h"
#include "transforms/subwords/word_cache.h"

namespace onmt {
namespace {

class Bpe final : public Segmenter {
 public:
  explicit Bpe(const PipelineSettings& settings)
      : models_{model_as<BpeModel>(settings.subword_models.source),
                model_as<BpeModel>(settings.subword_models.target)},
        dropout_{settings.sampling.source.alpha, settings.sampling.target.alpha} {}

  void reverse(Tokens& target) const override {
    target = split_tokens(replace_all(join_tokens(target) + ' ', "@@ ", ""));
  }

 protected:
  void segment(Side side, Tokens& tokens, Random* random) override {
    Tokens pieces;
    pieces.reserve(2 * tokens.size());
    for (const std::string& word : tokens) {
      if (random != nullptr && dropout_[side] > 0) {
        append_tokens(split(side, word, {.probability = dropout_[side], .random = random}), pieces);
      } else {
        append_tokens(caches_[side].find(word, [&] { return split(side, word, {}); }), pieces);
      }
    }
    tokens = std::move(pieces);
  }

 private:
  [[nodiscard]] std::string split(Side side, std::string_view word, Dropout dropout) const {
    const auto spell = [](std::string_view piece, bool /*is_first*/, bool is_last) {
      return std::string(piece).append(is_last ? "" : kBpeContinues);
    };
    const auto pieces = models_[side]->split(word, {.dropout = dropout, .spell = spell});
    std::string text;
    for (const std::string_view piece : pieces) text.append(piece).append(kBpeContinues) += ' ';
    text.resize(text.size() - kBpeContinues.size() - 1);
    return text;
  }

  BothSides<std::shared_ptr<const BpeModel>> models_;
  BothSides<double> dropout_;
  BothSides<WordCache> caches_;
};

}  // namespace

std::unique_ptr<Transform> make_bpe(const PipelineSettings& settings) {
  return std::make_unique<Bpe>(settings);
}

}  // namespace onmt
