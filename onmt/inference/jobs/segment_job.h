#pragma once

#include <functional>
#include <span>

#include "onmt/documents/translator/segment_translator.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/inference/engine/engine.h"
#include "onmt/inference/jobs/job_output.h"
#include "onmt/inference/jobs/segment_report.h"
#include "onmt/inference/jobs/segment_setup.h"

// Joins the translator of segments to an engine, within the memory budget.
namespace onmt {

// The user's patterns, glossary and memory. They are read before the model, so that a fault in one
// costs no wait.
struct SegmentResources {
  // Throws UsageError if a file does not fit in the budget.
  SegmentResources(const SegmentOptions& options, const MemoryBudget& budget);

  SpanFinder finder;
  SegmentTranslator::Resources tables;
};

// The command's main thread owns and calls it.
class SegmentJob final : private SentenceModel {
 public:
  // The references outlive this object. `model` describes the first of the engine's.
  SegmentJob(const SegmentOptions& options, SegmentResources& resources, Engine& engine,
             const SearchOptions& search, const ModelDescription& model,
             const MemoryBudget& budget);

  // Gets some segments that have their targets, and what became of each.
  using Done = std::function<void(std::span<Segment>, std::vector<SegmentOutcome>)>;
  // Works through the segments in order, as many at a time as there is memory for.
  void translate_segments(std::span<Segment> segments, const Done& done);

  // Each line is a message. `progress` is told what share of them is done.
  void translate_lines(std::span<const Request> lines, JobOutput& output, SegmentReport& report,
                       const std::function<void(double)>& progress);

 private:
  bool fits(std::string_view text) override { return engine_.fits(text); }
  std::vector<SentenceResult> translate(std::span<const SentenceRequest> requests) override;
  std::vector<WordAttention> attend(std::span<const BothSides<WordedText>> pairs) override {
    return aligner_.attend(pairs);
  }

  Engine& engine_;
  const MemoryBudget& budget_;
  const SearchOptions& free_search_;
  SearchOptions constrained_search_;
  WordAligner aligner_;
  SegmentTranslator translator_;
};

}  // namespace onmt
