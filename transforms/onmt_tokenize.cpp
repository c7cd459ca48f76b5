#include "transforms/onmt_tokenize.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "transforms/onmt_escapes.h"
#include "transforms/onmt_words.h"
#include "transforms/subwords/bpe_model.h"
#include "transforms/subwords/piece_encoder.h"

namespace onmt {
namespace {

using Words = std::vector<OnmtWord>;

// For one side.
class OnmtTokenizer {
 public:
  OnmtTokenizer(const PipelineSettings& pipeline, Side side)
      : settings_(pipeline.tokenizer[side]), dropout_(pipeline.sampling[side].alpha) {
    const SharedSubwordModel& model = pipeline.subword_models[side];
    if (pipeline.subword_types[side] == SubwordType::bpe) merges_ = model_as<BpeModel>(model);
    if (pipeline.subword_types[side] != SubwordType::sentencepiece) return;
    pieces_.emplace(model, pipeline.sampling[side]);
    // Then the Tokenizer does as spm_encode does.
    if (settings_.mode == "none" && !settings_.joiner_annotate && !settings_.spacer_annotate) {
      settings_.spacer_annotate = settings_.no_substitution = true;
    }
  }

  Tokens tokenize(std::string_view line, Random* random) {
    Words words = split_onmt_words(line, settings_);
    if (merges_ || pieces_) words = into_subwords(std::move(words), random);
    Tokens tokens;
    tokens.reserve(words.size());
    for (std::size_t at = 0; at < words.size(); ++at) {
      const OnmtWord* previous = at == 0 ? nullptr : &words[at - 1];
      append_tokens(annotated(words[at], previous, at + 1 == words.size()), tokens);
    }
    return tokens;
  }

  [[nodiscard]] std::string detokenize(const Tokens& tokens) const {
    std::string line;
    bool is_joined = true;
    for (std::string_view token : tokens) {
      const std::string_view mark = settings_.spacer_annotate ? kSpaceMark : settings_.joiner;
      const bool starts_marked = token.starts_with(mark);
      const bool joins_right = !settings_.spacer_annotate && token.ends_with(mark);
      if (starts_marked) token.remove_prefix(mark.size());
      if (joins_right) token.remove_suffix(std::min(mark.size(), token.size()));
      if (!is_joined && starts_marked == settings_.spacer_annotate) line += ' ';
      line += is_placeholder(token) ? std::string(token) : unescaped(token);
      is_joined = joins_right;
    }
    return line;
  }

 private:
  // The word with its joiners or spacer, and a space where they are not attached.
  [[nodiscard]] std::string annotated(const OnmtWord& word, const OnmtWord* previous,
                                      bool is_last) const {
    if (settings_.spacer_annotate) {
      const bool is_spaced =
          previous == nullptr ? word.follows_space : !word.joins_left && !previous->joins_right;
      if (!is_spaced) return word.text;
      const bool stands_apart = word.is_preserved || settings_.spacer_new;
      return std::string(kSpaceMark).append(stands_apart ? " " : "").append(word.text);
    }
    if (!settings_.joiner_annotate) return word.text;
    const std::string gap =
        (word.is_preserved && !word.follows_space) || settings_.joiner_new ? " " : "";
    return (word.joins_left && previous != nullptr ? settings_.joiner + gap : "") + word.text +
           (word.joins_right && !is_last ? gap + settings_.joiner : "");
  }

  Words into_subwords(Words words, Random* random) {
    Words subwords;
    for (OnmtWord& word : words) {
      Words parts;
      if (!is_placeholder(word.text)) {
        parts = merges_ ? by_merges(word, random) : by_pieces(word, random);
      }
      if (parts.empty()) {
        subwords.push_back(std::move(word));
        continue;
      }
      parts.front().joins_left = word.joins_left;
      parts.front().is_preserved |= word.joins_left && word.is_preserved;
      parts.back().joins_right = word.joins_right;
      parts.back().is_preserved |= word.joins_right && word.is_preserved;
      std::ranges::move(parts, std::back_inserter(subwords));
    }
    return subwords;
  }

  Words by_merges(const OnmtWord& word, Random* random) const {
    // A restriction lists pieces with their joiners or spacers.
    const auto spell = [&](std::string_view piece, bool is_first, bool is_last) {
      if (settings_.spacer_annotate) {
        // The Tokenizer looks up a word's later pieces with a spacer too.
        const bool is_spaced = !(is_first && word.joins_left) && !settings_.spacer_new;
        return std::string(is_spaced ? kSpaceMark : "").append(piece);
      }
      const std::string joiner =
          settings_.joiner_annotate && !settings_.joiner_new ? settings_.joiner : "";
      const bool joins_left = is_first && word.joins_left && !word.is_preserved;
      const bool joins_right = !is_last || (word.joins_right && !word.is_preserved);
      return (joins_left ? joiner : "") + std::string(piece) + (joins_right ? joiner : "");
    };
    const BpeModel::SplitOptions options{.dropout = {.probability = dropout_, .random = random},
                                         .follows_tokenizer = true,
                                         .spell = spell};
    Words parts;
    for (const std::string_view piece : merges_->split(word.text, options)) {
      parts.push_back({.text = std::string(piece), .joins_right = true});
    }
    return parts;
  }

  Words by_pieces(const OnmtWord& word, Random* random) {
    Tokens pieces;
    if (pieces_) pieces_->encode(word.text, random, pieces);
    Words parts;
    bool follows_lone_space = false;
    for (const std::string& piece : pieces) {
      if (piece.starts_with(kSpaceMark)) {
        follows_lone_space = piece == kSpaceMark;
        if (follows_lone_space) continue;
        parts.push_back({.text = piece.substr(kSpaceMark.size()), .follows_space = true});
      } else if (std::exchange(follows_lone_space, false)) {
        parts.push_back({.text = piece, .is_preserved = true, .follows_space = true});
      } else {
        parts.push_back({.text = piece, .joins_left = true});
      }
    }
    return parts;
  }

  OnmtTokenizerSettings settings_;
  double dropout_;
  std::shared_ptr<const BpeModel> merges_;
  std::optional<PieceEncoder> pieces_;
};

class OnmtTokenize final : public Segmenter {
 public:
  explicit OnmtTokenize(const PipelineSettings& settings)
      : tokenizers_{{settings, Side::source}, {settings, Side::target}} {}

  void reverse(Tokens& target) const override {
    target = split_tokens(tokenizers_.target.detokenize(target));
  }

 protected:
  void segment(Side side, Tokens& tokens, Random* random) override {
    tokens = tokenizers_[side].tokenize(join_tokens(tokens), random);
  }

 private:
  BothSides<OnmtTokenizer> tokenizers_;
};

}  // namespace

std::unique_ptr<Transform> make_onmt_tokenize(const PipelineSettings& settings) {
  return std::make_unique<OnmtTokenize>(settings);
}

}  // namespace onmt
