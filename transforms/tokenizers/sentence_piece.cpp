// The three tokenizers that apply a SentencePiece model: `sentencepiece`, `tokenize` and `marian`.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "transforms/subwords/sentence_piece_model.h"
#include "transforms/tokenizers/tokenizers.h"

namespace onmt {
namespace {

class PieceTokenizer : public Tokenizer {
 public:
  explicit PieceTokenizer(const TransformContext& context)
      : encoders_{{context.subword_models.source, context.sampling.source},
                  {context.subword_models.target, context.sampling.target}} {}

 protected:
  PieceEncoder& encoder(Side side) { return encoders_[side]; }

  [[nodiscard]] std::string decode(std::span<const std::string> target) const {
    return encoders_.target.model().decode(target);
  }

 private:
  BothSides<PieceEncoder> encoders_;
};

// OpenNMT-py's way to write a line break within a line.
constexpr std::string_view kLineBreak = "\uFF5Fnewline\uFF60";

// `sentencepiece`: gives the pieces that SentencePiece's own tools give.
class SentencePiece final : public PieceTokenizer {
 public:
  using PieceTokenizer::PieceTokenizer;

  void reverse(Tokens& target) const override {
    target = split_tokens(replace_all(decode(target), "\n", kLineBreak));
  }

  void segment(Side side, Tokens& tokens, Random* random) override {
    std::string text = join_tokens(tokens);
    const bool has_break = text.find(kLineBreak) != std::string::npos;
    if (has_break) text = replace_all(text, kLineBreak, "\n");
    tokens.clear();
    encoder(side).encode(text, random, tokens);
    if (!has_break) return;
    for (std::string& piece : tokens) piece = replace_all(piece, "\n", kLineBreak);
  }
};

// SentencePiece would take a U+2581 in the text for a space. This spells it as bytes instead.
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

// `tokenize`: SentencePiece with two additions. Tags at either end of a line stay whole, and with
// byte fallback a literal U+2581 survives.
class Tokenize final : public PieceTokenizer {
 public:
  explicit Tokenize(const TransformContext& context)
      : PieceTokenizer(context), tags_(context.tags) {}

  void reverse(Tokens& target) const override {
    rewrite_between_tags(
        target, [&](std::span<const std::string> pieces) { return split_tokens(decode(pieces)); });
  }

  void segment(Side side, Tokens& tokens, Random* random) override {
    rewrite_between_tags(tokens, [&](std::span<const std::string> words) {
      Tokens pieces;
      pieces.reserve(2 * words.size());
      encode_losslessly(encoder(side), join_tokens(words), random, pieces);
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

  Tokens tags_;
};

// `marian`: SentencePiece as OPUS-MT models use it. A language tag at the start stays one token.
class Marian final : public PieceTokenizer {
 public:
  using PieceTokenizer::PieceTokenizer;

  // A joint vocabulary has the source's pieces too, which the target's model passes on unchanged.
  void reverse(Tokens& target) const override {
    target = split_tokens(replace_all(decode(target), kSpaceMark, " "));
  }

  void segment(Side side, Tokens& tokens, Random* random) override {
    const std::string text = join_tokens(tokens);
    const std::string_view tag = leading_language_tag(text);
    tokens = split_tokens(tag);
    encoder(side).encode(trim_spaces(std::string_view(text).substr(tag.size())), random, tokens);
  }
};

TransformInstructions tokenize_instructions(const TransformContext& context,
                                            const ExportedFiles& files) {
  std::string step = "encode it by SentencePiece" + files.with_source_files;
  if (!context.tags.empty()) {
    step += "; at either end, keep these tags whole and encode only the text between: " +
            join_tokens(context.tags);
  }
  if (model_as<SentencePieceModel>(context.subword_models.source)->has_byte_fallback()) {
    step += fmt::format("; spell a {} of the text itself as <0xE2> <0x96> <0x81>", kSpaceMark);
  }
  return {step, "decode it by SentencePiece with " + files.target_model};
}

}  // namespace

TransformDescriptor sentence_piece_transform() {
  return {.name = "sentencepiece",
          .role = TransformRole::tokenizer,
          .tokenizer = {.subword_type = SubwordType::sentencepiece},
          .make = make_transform<SentencePiece>,
          .instructions = [](const TransformContext&, const ExportedFiles& files) {
            return TransformInstructions{
                fmt::format("encode it by SentencePiece{}; {} stands for a line break",
                            files.with_source_files, kLineBreak),
                "decode it by SentencePiece with " + files.target_model};
          }};
}

TransformDescriptor tokenize_transform() {
  return {.name = "tokenize",
          .role = TransformRole::tokenizer,
          .tokenizer = {.subword_type = SubwordType::sentencepiece, .covers_any_text = true},
          .make = make_transform<Tokenize>,
          .instructions = tokenize_instructions};
}

TransformDescriptor marian_transform() {
  return {.name = kMarian,
          .role = TransformRole::tokenizer,
          .tokenizer = {.subword_type = SubwordType::sentencepiece,
                        .find_inline_tag = leading_language_tag},
          .make = make_transform<Marian>,
          .instructions = [](const TransformContext&, const ExportedFiles& files) {
            return TransformInstructions{
                "keep a leading tag such as >>deu<< whole, and encode the rest by SentencePiece" +
                    files.with_source_files,
                fmt::format("join its pieces, and turn each {} into a space", kSpaceMark)};
          }};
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
