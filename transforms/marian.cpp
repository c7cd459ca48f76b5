#include "transforms/marian.h"

#include "transforms/subwords/piece_encoder.h"

namespace onmt {
namespace {

class Marian final : public Segmenter {
 public:
  explicit Marian(const PipelineSettings& settings)
      : encoders_{{settings.subword_models.source, settings.sampling.source},
                  {settings.subword_models.target, settings.sampling.target}} {}

  // A joint vocabulary has the source's pieces too, which the target's model passes on unchanged.
  void reverse(Tokens& target) const override {
    target = split_tokens(replace_all(encoders_.target.model().decode(target), kSpaceMark, " "));
  }

 protected:
  void segment(Side side, Tokens& tokens, Random* random) override {
    const std::string text = join_tokens(tokens);
    const std::string_view tag = leading_language_tag(text);
    tokens = split_tokens(tag);
    encoders_[side].encode(trim_spaces(std::string_view(text).substr(tag.size())), random, tokens);
  }

 private:
  BothSides<PieceEncoder> encoders_;
};

}  // namespace

std::unique_ptr<Transform> make_marian(const PipelineSettings& settings) {
  return std::make_unique<Marian>(settings);
}

std::string_view leading_language_tag(std::string_view text) {
  // The limit keeps a long line that only looks tagged from being repeated with each sentence.
  constexpr std::size_t kLongestTag = 48;
  const std::size_t begin = std::min(text.find_first_not_of(' '), text.size());
  const std::string_view start = text.substr(begin, kLongestTag);
  const std::size_t end = start.substr(0, start.find(' ')).find("<<");
  if (!start.starts_with(">>") || end == std::string_view::npos) return {};
  return text.substr(0, begin + end + 2);
}

}  // namespace onmt
