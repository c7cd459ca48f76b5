#include "onmt/documents/text/tag_projection.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "data/base/unicode.h"

namespace onmt {
namespace {

// A word belongs to a pair if more than this share of it comes from the pair's content.
constexpr double kLeastShare = 0.5;
// What it costs to put an inline on the wrong side of a pair, beside words that cost at most 1.
constexpr double kInlineWeight = 1e4;

bool is_punctuation(const SegmentWord& word) {
  std::string_view text = word.text;
  return !text.empty() && take_character(text).kind() == CharacterKind::other;
}

class TagProjection {
 public:
  TagProjection(const Inlines& inlines, const SegmentWords& source,
                std::span<const AlignedSentence> sentences, Flags& flags)
      : inlines_(&inlines), source_(&source), sentences_(sentences), flags_(&flags) {
    word_of_.resize(inlines.size());
    for (const AlignedSentence& sentence : sentences) {
      firsts_.push_back(words_.size());
      for (const SegmentWord& word : sentence.words) {
        if (word.piece != kNoInline) word_of_[word.piece] = words_.size();
        words_.push_back({.word = &word, .sentence = firsts_.size() - 1});
      }
    }
    firsts_.push_back(words_.size());
    build_tree();
  }

  Inlines run() && {
    // A parent comes before its children, so its span is known when theirs are chosen.
    for (std::size_t node = 0; node < nodes_.size(); ++node) place_children(node);
    write_content(nodes_[0]);
    return std::move(output_);
  }

 private:
  struct Node {
    std::size_t piece = kNoInline;  // kNoInline for the whole segment.
    std::size_t close = kNoInline;  // Of a pair.
    IndexRange source;
    IndexRange target;
    bool is_after_gap = true;  // Whether the spaces before its first word are written before it.
    std::vector<std::size_t> children;
  };
  struct TargetWord {
    const SegmentWord* word;
    std::size_t sentence;
    std::size_t owner = 0;  // The innermost node that it is in so far.
  };

  void build_tree() {
    nodes_.push_back({.source = {0, source_->words.size()}, .target = {0, words_.size()}});
    std::vector<std::size_t> open{0};
    for (std::size_t index = 0; index < inlines_->size(); ++index) {
      const Inline::Kind kind = (*inlines_)[index].kind;
      const std::size_t word = source_->places[index].word;
      if (kind == Inline::Kind::close) {
        nodes_[open.back()].close = index;
        nodes_[open.back()].source.end = word;
        open.pop_back();
      } else if (kind != Inline::Kind::text) {
        nodes_[open.back()].children.push_back(nodes_.size());
        if (kind == Inline::Kind::open) open.push_back(nodes_.size());
        nodes_.push_back({.piece = index, .source = {word, word}});
      }
    }
  }

  [[nodiscard]] std::size_t sentence_of(std::size_t source_word) const {
    return static_cast<std::size_t>(
        std::ranges::upper_bound(source_->sentences, source_word, {}, &IndexRange::end) -
        source_->sentences.begin());
  }

  // How much of a target word comes from these source words.
  [[nodiscard]] double share_of(std::size_t word, IndexRange from) const {
    const std::size_t sentence = words_[word].sentence;
    const IndexRange all = source_->sentences[sentence];
    const std::vector<float>& shares = sentences_[sentence].shares;
    const std::size_t row = word - firsts_[sentence];
    if (from.begin <= all.begin && all.end <= from.end) return 1;
    if (shares.empty()) return from.contains(all.begin + row) ? 1 : 0;
    double share = 0;
    for (std::size_t each = std::max(all.begin, from.begin); each < std::min(all.end, from.end);
         ++each)
      share += shares[(row * all.size()) + each - all.begin];
    return share;
  }

  [[nodiscard]] double gain_of(std::size_t word, IndexRange from) const {
    const std::size_t piece = words_[word].word->piece;
    if (piece == kNoInline) return share_of(word, from) - kLeastShare;
    return from.contains(source_->places[piece].word) ? kInlineWeight : -kInlineWeight;
  }

  // The run of the parent's own words that gains most. Empty if there is none to take.
  [[nodiscard]] IndexRange best_span(IndexRange from, std::size_t parent) const {
    const IndexRange within = nodes_[parent].target;
    const std::size_t end = std::min(within.end, firsts_[sentence_of(from.end - 1) + 1]);
    IndexRange best;
    double most = -1;
    double sum = 0;
    std::size_t begin = std::max(within.begin, firsts_[sentence_of(from.begin)]);
    for (std::size_t word = begin; word < end; ++word) {
      if (sum <= 0) std::tie(begin, sum) = std::pair(word, 0.0);
      sum = words_[word].owner == parent ? sum + gain_of(word, from) : -kInlineWeight;
      if (sum > most) std::tie(best, most) = std::pair(IndexRange{begin, word + 1}, sum);
    }
    // Attention says little about punctuation, so a pair takes in only what its source has.
    while (best.size() > 1 && is_punctuation(*words_[best.begin].word) &&
           !is_punctuation(source_->words[from.begin]))
      ++best.begin;
    while (best.size() > 1 && is_punctuation(*words_[best.end - 1].word) &&
           !is_punctuation(source_->words[from.end - 1]))
      --best.end;
    return best;
  }

  // Where something without words goes: beside the translation of the word that it touches.
  void place_point(Node& node, IndexRange within) const {
    const auto [word, is_after_gap] = source_->places[node.piece];
    const std::size_t sentence = sentence_of(word);
    const IndexRange all = source_->sentences[sentence];
    const std::vector<float>& shares = sentences_[sentence].shares;
    std::size_t point = firsts_[sentence] + word - all.begin;
    if (word > all.begin && !shares.empty()) {
      const std::size_t before = is_after_gap ? 0 : 1;
      point =
          firsts_[sentence] + most_aligned(shares, all.size(), word - all.begin - before) + before;
    }
    // Nothing may follow the last word of the whole segment.
    point = std::clamp(std::min(point, words_.size() - 1), within.begin, within.end);
    node.target = {point, point};
    node.is_after_gap = is_after_gap;
  }

  void place_children(std::size_t parent) {
    std::vector<std::size_t>& children = nodes_[parent].children;
    // Short pairs are the surest, and the inlines that pairs leave over come last.
    std::ranges::stable_sort(children, {},
                             [&](std::size_t child) { return nodes_[child].source.size() - 1; });
    for (const std::size_t child : children) {
      Node& node = nodes_[child];
      const bool is_word = source_->words[node.source.begin].piece == node.piece;
      if (node.source.size() > 0) {
        node.target = best_span(node.source, parent);
      } else if (is_word && words_[word_of_[node.piece]].owner == parent) {
        node.target = {word_of_[node.piece], word_of_[node.piece] + 1};
      }
      for (std::size_t word = node.target.begin; word < node.target.end; ++word)
        words_[word].owner = child;
      if (node.target.size() > 0) continue;
      if (is_word || node.source.size() > 0) flags_->insert(Flag::placed_by_alignment);
      place_point(node, nodes_[parent].target);
    }
    std::ranges::sort(children, {}, [&](std::size_t child) {
      return std::tuple(nodes_[child].target.begin, nodes_[child].target.end, child);
    });
  }

  void write_gap() {
    if (!std::exchange(has_gap_, true)) append_text(output_, words_[next_].word->gap);
  }

  // An inline among them is written by its own node, which may have been moved.
  void write_words_to(std::size_t end) {
    for (; next_ < end; ++next_, has_gap_ = false) {
      if (words_[next_].word->piece != kNoInline) continue;
      write_gap();
      append_text(output_, words_[next_].word->text);
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): formats limit the depth.
  void write_content(const Node& parent) {
    for (const std::size_t child : parent.children) {
      const Node& node = nodes_[child];
      write_words_to(node.target.begin);
      const Inline& piece = (*inlines_)[node.piece];
      // The spaces at the segment's ends stay on their side of a tag.
      const bool encloses_gap = node.source.begin == 0 && node.target.begin == 0 &&
                                !source_->places[node.piece].is_after_gap;
      if (node.is_after_gap && !encloses_gap && next_ < parent.target.end) write_gap();
      const bool is_moved = piece.kind == Inline::Kind::word && node.target.size() == 0;
      if (is_moved && !has_gap_) append_text(output_, " ");
      output_.push_back(piece);
      if (is_moved && has_gap_) append_text(output_, " ");
      if (node.close == kNoInline) {
        write_words_to(node.target.end);
        continue;
      }
      write_content(node);
      if (next_ + 1 == words_.size() && node.source.end + 1 == source_->words.size() &&
          source_->places[node.close].is_after_gap)
        write_gap();
      output_.push_back((*inlines_)[node.close]);
    }
    write_words_to(parent.target.end);
  }

  const Inlines* inlines_;
  const SegmentWords* source_;
  std::span<const AlignedSentence> sentences_;
  Flags* flags_;
  std::vector<TargetWord> words_;     // Of all sentences.
  std::vector<std::size_t> firsts_;   // Each sentence's first among them, and then their number.
  std::vector<std::size_t> word_of_;  // For each inline that is one of them.
  std::vector<Node> nodes_;
  Inlines output_;
  std::size_t next_ = 0;  // The first word that has not been written.
  bool has_gap_ = false;  // The spaces before it have been.
};

}  // namespace

std::size_t most_aligned(std::span<const float> shares, std::size_t columns, std::size_t column) {
  std::size_t best = 0;
  for (std::size_t row = 1; row * columns < shares.size(); ++row) {
    if (shares[(row * columns) + column] > shares[(best * columns) + column]) best = row;
  }
  return best;
}

Inlines project_tags(const Inlines& inlines, const SegmentWords& source,
                     std::span<const AlignedSentence> sentences, Flags& flags) {
  return TagProjection(inlines, source, sentences, flags).run();
}

}  // namespace onmt
