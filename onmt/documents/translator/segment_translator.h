#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onmt/documents/translator/glossary.h"
#include "onmt/documents/translator/sentence_model.h"
#include "onmt/documents/translator/translation_memory.h"
#include "transforms/long_text.h"

// Translates segments so that their placeholders, tags and terms survive any model.
namespace onmt {

// No format's paragraph or message is longer. Its words take about a hundred times as much memory.
inline constexpr std::size_t kMostSegmentBytes = 1 << 18;

// What a segment counts for against that limit.
std::size_t bytes_of(const Segment& segment);

// What became of a segment.
struct SegmentOutcome {
  Flags flags;
  std::size_t remembered = 0;  // Matches in the memory: of the whole, or else of its sentences.
  std::size_t terms = 0;       // That were required.
  double score = 0;            // The sum of its sentences'.
};

// One thread uses it.
class SegmentTranslator {
 public:
  struct Resources {
    Glossary glossary;
    TranslationMemory memory;
  };
  struct Options {
    std::string language;  // Of the source; see SentenceSplitter.
    bool splits_sentences = true;
    std::optional<TermMarks> marks;  // Of a model that can be told terms.
    bool may_inflect = true;         // Such a model.
  };

  // The references outlive this object.
  SegmentTranslator(SentenceModel& model, SpanFinder& finder, const Resources& resources,
                    Options options)
      : model_(model),
        finder_(finder),
        resources_(resources),
        options_(std::move(options)),
        splitter_(options_.language) {}

  // Sets each one's target. They share the model's batches, and no result depends on another.
  std::vector<SegmentOutcome> translate(std::span<Segment> segments);

 private:
  struct Work;

  void plan(Work& work);
  // Runs the next search of each sentence that wants one. Returns false if none did.
  bool search(std::span<Work> all);
  std::vector<WordAttention> attend(std::span<Work> all);
  // Takes its sentences' attention from the front.
  static Inlines assemble(Work& work, std::span<WordAttention>& attention);

  SentenceModel& model_;
  SpanFinder& finder_;
  const Resources& resources_;
  Options options_;
  SentenceSplitter splitter_;
};

}  // namespace onmt
