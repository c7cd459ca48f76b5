#include "transforms/tokenize.h"

#include <algorithm>
#include <utility>

#include "transforms/subwords/piece_encoder.h"

namespace onmt {
namespace {

void encode_losslessly(PieceEncoder& encoder, const std::string& text, Random* random,
                       Tokens& pieces) {
  if (text.find(kSpaceMark) == std::string::npos || !encoder.model().has_byte_fallback()) {
    encoder.encode(text, random, pieces);
    return;
  }
  // No line holds a line feed, so one can stand in for the mark until it has become a byte piece.
  Tokens with_line_feeds;
  encoder.encode(replace_all(text, kSpaceMark, "\n"), random, with_line_feeds);
  for (std::string& piece : with_line_feeds) {
    if (piece == "<0x0A>") {
      pieces.insert(pieces.end(), {"<0xE2>", "<0x96>", "<0x81>"});
    } else {
      pieces.push_back(std::move(piece));
    }
  }
}

class Tokenize final : public Segmenter {
 public:
  explicit Tokenize(const PipelineSettings& settings)
      : encoders_{{settings.subword_models.source, settings.sampling.source},
                  {settings.subword_models.target, settings.sampling.target}},
        tags_(settings.tags) {}

  void reverse(Tokens& target) const override {
    rewrite_between_tags(target, [&](std::span<const std::string> pieces) {
      return split_tokens(encoders_.target.model().decode(pieces));
    });
  }

 protected:
  void segment(Side side, Tokens& tokens, Random* random) override {
    rewrite_between_tags(tokens, [&](std::span<const std::string> words) {
      Tokens pieces;
      pieces.reserve(2 * words.size());
      encode_losslessly(encoders_[side], join_tokens(words), random, pieces);
      return pieces;
    });
  }

 private:
  template <class Rewrite>
  void rewrite_between_tags(Tokens& tokens, const Rewrite& rewrite) const {
    const auto is_tag = [&](const std::string& token) {
      return std::ranges::find(tags_, token) != tags_.end();
    };
    const auto begin = std::ranges::find_if_not(tokens, is_tag);
    auto end = tokens.end();
    while (end != begin && is_tag(end[-1])) --end;
    Tokens rewritten = rewrite(std::span<const std::string>(begin, end));
    rewritten.insert(rewritten.begin(), tokens.begin(), begin);
    rewritten.insert(rewritten.end(), end, tokens.end());
    tokens = std::move(rewritten);
  }

  BothSides<PieceEncoder> encoders_;
  Tokens tags_;
};

}  // namespace

std::unique_ptr<Transform> make_tokenize(const PipelineSettings& settings) {
  return std::make_unique<Tokenize>(settings);
}

}  // namespace onmt
