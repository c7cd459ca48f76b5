#pragma once

#include <span>
#include <vector>

#include "onmt/documents/text/flags.h"
#include "onmt/documents/text/segment_words.h"

// Puts a segment's tags around the words that translate their content.
namespace onmt {

// The translation of one sentence of a SegmentWords.
struct AlignedSentence {
  // Each inline among the source's words is one of these. There is at least one.
  std::vector<SegmentWord> words;
  // [words, source words]: the share of each that comes from each of the source's. Empty if no tag
  // stands inside the sentence, or if it is a copy.
  std::vector<float> shares;
  bool is_copy = false;
};

// The row in which a column has its largest share.
std::size_t most_aligned(std::span<const float> shares, std::size_t columns, std::size_t column);

// `sentences` has one for each of the source's. The result keeps the promise of Segment::target,
// whatever the shares are. A word that has to be moved into its pair, or a pair that is left with
// no words, sets a flag.
Inlines project_tags(const Inlines& inlines, const SegmentWords& source,
                     std::span<const AlignedSentence> sentences, Flags& flags);

}  // namespace onmt
