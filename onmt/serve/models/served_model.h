#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "onmt/inference/engine/ensemble.h"
#include "onmt/inference/jobs/segment_job.h"
#include "onmt/serve/models/model_entry.h"
#include "onmt/serve/models/scheduler.h"

// A loaded model with its glossaries and its workers.
namespace onmt {

// How one request wants its segments translated.
struct SegmentOrder {
  std::string glossary;  // One of the entry's names. Empty is the model's own, if it has one.
  bool splits_sentences = true;
  // Above 0, each sentence gets that one of a wide search's results, counting from 1.
  std::size_t rank = 0;
  Scheduler::Caller caller;
};

// Any thread may call it. A request holds it by a shared pointer, so a model that has been replaced
// lives until its last request ends.
class ServedModel {
 public:
  static constexpr std::size_t kMostRanks = 10;

  // Throws UsageError if the model cannot be loaded within the budget.
  ServedModel(ModelEntry entry, const Device& device, const MemoryBudget& budget,
              std::size_t workers);
  ServedModel(const ServedModel&) = delete;
  ServedModel& operator=(const ServedModel&) = delete;
  ~ServedModel();

  [[nodiscard]] const ModelEntry& entry() const { return entry_; }
  [[nodiscard]] std::uint64_t sentences_done() const { return sentences_; }
  [[nodiscard]] std::uint64_t tokens_done() const { return tokens_; }

  // As SegmentTranslator::translate. Throws what the caller's check does.
  std::vector<SegmentOutcome> translate(std::span<Segment> segments, const SegmentOrder& order);

 private:
  class Desk;

  ModelEntry entry_;
  MemoryBudget budget_;
  Ensemble ensemble_;
  PipelineSettings pipeline_;
  Vocabularies vocabularies_;
  SearchOptions search_;
  SearchOptions constrained_search_;
  SearchOptions wide_search_;
  std::map<std::string, SegmentTranslator::Resources> resources_;  // By SegmentOrder::glossary.
  std::mutex gauge_mutex_;
  std::unique_ptr<Engine> gauge_;  // It only tells whether a text fits.
  std::vector<std::unique_ptr<Engine>> engines_;
  std::unique_ptr<Scheduler> scheduler_;
  std::mutex desks_mutex_;
  std::vector<std::unique_ptr<Desk>> free_desks_;
  std::atomic<std::uint64_t> sentences_ = 0;
  std::atomic<std::uint64_t> tokens_ = 0;
};

}  // namespace onmt
