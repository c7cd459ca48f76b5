#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>

#include "onmt/inference/engine/engine.h"

// An engine for requests that come and go while others are being searched.
namespace onmt {

// One continuous batch. Each request gets what Engine::translate would give it, up to rounding. It
// uses the engine's tokenizer, so one thread calls all the streams of an engine. The client keeps
// the heap and the limit on tensors within the budget.
class EngineStream {
 public:
  struct Item {
    Request request;
    std::function<void(Response)> answer;
    std::function<bool()> is_wanted;  // Once it is false, the item is dropped without an answer.
  };

  // The engine outlives this object. `places` is the most sentences in the batch.
  EngineStream(Engine& engine, std::size_t places)
      : engine_(engine), places_(places), fitting_(places) {}

  [[nodiscard]] bool is_idle() const { return open_.empty(); }
  [[nodiscard]] std::size_t free_places() const {
    return places_ - std::min(places_, live_.size() + waiting_.size());
  }

  // It may be answered at once.
  void add(Item item);
  // Gives each sentence in the batch one more token, and answers the items that are then done. If
  // memory runs out, they start over in a smaller batch. After an exception, call clear.
  void step();
  void clear();

 private:
  struct Open {
    Item item;
    Engine::Work work;
    std::size_t unfinished = 0;
  };
  struct Part {
    std::list<Open>::iterator open;
    std::size_t index = 0;

    [[nodiscard]] const SearchJob* job() const { return &open->work.jobs[index]; }
  };

  void drop_unwanted();
  std::vector<SearchResult> admit_and_step();
  void finish(const Part& part, std::vector<Hypothesis> hypotheses);

  Engine& engine_;
  std::size_t places_;
  std::size_t fitting_;  // Halved by each batch that did not fit.
  std::list<Open> open_;
  std::deque<Part> waiting_;
  std::vector<Part> live_;
  bool has_coverage_ = false;  // The decoder returns the attention that a coverage penalty needs.
  std::unique_ptr<ModelDecoder> decoder_;
  std::unique_ptr<Search> search_;
};

}  // namespace onmt
