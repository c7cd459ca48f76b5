#include "onmt/documents/translator/segment_translator.h"

#include <algorithm>
#include <map>

#include "onmt/documents/translator/sentence.h"

namespace onmt {

struct SegmentTranslator::Work {
  ProtectedSegment segment;
  std::optional<Inlines> verbatim;    // A target from the memory.
  std::optional<Inlines> remembered;  // A translation from it, which is yet to be restored.
  SegmentWords words;
  std::vector<Sentence> sentences;
  SegmentOutcome outcome;
};

std::size_t bytes_of(const Segment& segment) {
  std::size_t bytes = 1;
  for (const Inline& piece : segment.source)
    bytes += piece.kind == Inline::Kind::text ? piece.text.size() : 2;
  return bytes;
}

void SegmentTranslator::plan(Work& work) {
  work.remembered = resources_.memory.find(work.segment.inlines(), work.segment);
  if (work.verbatim || work.remembered) {
    work.outcome.remembered = 1;
    return;
  }
  const Fits fits = [&](std::string_view text) { return model_.fits(text); };
  work.words = split_segment(work.segment.inlines(), splitter_, fits, options_.splits_sentences);
  for (const IndexRange range : work.words.sentences) {
    Sentence& sentence = work.sentences.emplace_back(
        std::span(work.words.words).subspan(range.begin, range.size()), work.segment, splitter_);
    if (!sentence.next_request()) continue;
    if (const auto remembered = resources_.memory.find(sentence.inlines(), work.segment)) {
      sentence.take_remembered(*remembered);
      ++work.outcome.remembered;
    }
    work.outcome.terms +=
        sentence.require_terms(resources_.glossary, options_.marks, options_.may_inflect);
  }
}

bool SegmentTranslator::search(std::span<Work> all) {
  // Catalogues and pages repeat themselves, and each text is searched once.
  std::map<SentenceRequest, std::vector<Sentence*>> askers;
  for (Work& work : all) {
    for (Sentence& sentence : work.sentences) {
      if (auto request = sentence.next_request()) askers[std::move(*request)].push_back(&sentence);
    }
  }
  if (askers.empty()) return false;
  std::vector<SentenceRequest> requests;
  requests.reserve(askers.size());
  for (const auto& [request, sentences] : askers) requests.push_back(request);
  const std::vector<SentenceResult> results = model_.translate(requests);
  for (auto result = results.begin(); const auto& [request, sentences] : askers) {
    for (Sentence* sentence : sentences) sentence->take_result(*result);
    ++result;
  }
  return true;
}

std::vector<WordAttention> SegmentTranslator::attend(std::span<Work> all) {
  std::vector<BothSides<WordedText>> pairs;
  std::vector<std::size_t> places;
  std::size_t count = 0;
  for (const Work& work : all) {
    for (const Sentence& sentence : work.sentences) {
      if (auto pair = sentence.pair_to_align()) {
        pairs.push_back(std::move(*pair));
        places.push_back(count);
      }
      ++count;
    }
  }
  std::vector<WordAttention> attention(count);
  for (auto place = places.begin(); WordAttention& own : model_.attend(pairs))
    attention[*place++] = std::move(own);
  return attention;
}

Inlines SegmentTranslator::assemble(Work& work, std::span<WordAttention>& attention) {
  std::vector<AlignedSentence> aligned;
  for (Sentence& sentence : work.sentences) {
    AlignedSentence own = sentence.finish(std::move(attention.front()), work.outcome.flags);
    attention = attention.subspan(1);
    work.outcome.score += sentence.score();
    SegmentWord& first = own.words.front();
    first.gap = work.words.words[work.words.sentences[aligned.size()].begin].gap;
    // Between two sentences, the target's script decides whether there is a space.
    if (!own.is_copy && !aligned.empty() && (first.gap.empty() || first.gap == " ")) {
      const std::string& before = aligned.back().words.back().text;
      std::string joined = before;
      append_sentence(joined, "x");
      if (!before.empty())
        first.gap = joined.substr(before.size(), joined.size() - before.size() - 1);
    }
    aligned.push_back(std::move(own));
  }
  if (std::ranges::all_of(aligned, &AlignedSentence::is_copy)) return work.segment.inlines();
  return project_tags(work.segment.inlines(), work.words, aligned, work.outcome.flags);
}

std::vector<SegmentOutcome> SegmentTranslator::translate(std::span<Segment> segments) {
  std::vector<Work> all;
  all.reserve(segments.size());  // Sentences point into their Work.
  for (const Segment& segment : segments) {
    Work& work = all.emplace_back(Work{.segment = ProtectedSegment(segment, finder_)});
    work.verbatim = resources_.memory.find_verbatim(segment, work.segment);
    plan(work);
  }
  while (search(all)) continue;
  std::vector<WordAttention> attention = attend(all);
  std::span<WordAttention> unused = attention;
  std::vector<SegmentOutcome> outcomes;
  for (Work& work : all) {
    if (work.verbatim) {
      segments[outcomes.size()].target = std::move(work.verbatim);
      outcomes.push_back(std::move(work.outcome));
      continue;
    }
    const bool has_nothing = std::ranges::any_of(work.sentences, &Sentence::has_failed) &&
                             std::ranges::none_of(work.sentences, &Sentence::is_translated);
    const Inlines translation = work.remembered ? *work.remembered : assemble(work, unused);
    std::optional<Inlines>& target = segments[outcomes.size()].target;
    target.reset();
    if (translation == work.segment.inlines()) {
      if (!has_nothing) target = segments[outcomes.size()].source;
    } else if (!has_nothing) {
      target = work.segment.restore(translation, work.outcome.flags);
      if (!target) work.outcome.flags.insert(Flag::invalid_output);
    }
    outcomes.push_back(std::move(work.outcome));
  }
  return outcomes;
}

}  // namespace onmt
