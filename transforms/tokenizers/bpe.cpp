// `bpe`: gives the pieces that subword-nmt gives. All but the last piece of a word end in @@.

#include <utility>

#include "transforms/subwords/bpe_model.h"
#include "transforms/subwords/word_cache.h"
#include "transforms/tokenizers/tokenizers.h"

namespace onmt {
namespace {

class Bpe final : public Tokenizer {
 public:
  explicit Bpe(const TransformContext& context)
      : models_{model_as<BpeModel>(context.subword_models.source),
                model_as<BpeModel>(context.subword_models.target)},
        dropout_{context.sampling.source.alpha, context.sampling.target.alpha} {}

  void reverse(Tokens& target) const override {
    target = split_tokens(replace_all(join_tokens(target) + ' ', "@@ ", ""));
  }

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

TransformDescriptor bpe_transform() {
  return {.name = "bpe",
          .role = TransformRole::tokenizer,
          .tokenizer = {.subword_type = SubwordType::bpe},
          .make = make_transform<Bpe>,
          .instructions = [](const TransformContext&, const ExportedFiles& files) {
            return TransformInstructions{
                "cut it by subword-nmt's apply-bpe" + files.with_source_files,
                "join each piece that ends in @@ to the next"};
          }};
}

}  // namespace onmt
