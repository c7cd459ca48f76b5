#pragma once

#include <functional>
#include <span>
#include <vector>

#include "data/word_tables.h"
#include "onmt/inference/engine/request.h"
#include "onmt/inference/engine/search_queue.h"
#include "transforms/pipeline.h"

// Translation from text to text. onmt-translate and validation are its clients.
namespace onmt {

// What all requests to one engine share.
struct EngineOptions {
  BatchLimit batch;
  LineOptions lines;
  PhraseTable phrases;                  // For replacing unknown words.
  std::size_t threads = 1;              // That each run a batch of their own; see SearchQueue.
  bool averages_probabilities = false;  // Of an ensemble's models; else their logarithms.
};

// Tokenizes requests, splits long ones, searches in shared batches, and detokenizes. Its client
// owns it and makes one call at a time.
class Engine {
 public:
  // The models, vocabularies and budget outlive this object. Throws UsageError if the options need
  // attention that a model does not have.
  Engine(std::vector<const Model*> models, const Vocabularies& vocabularies,
         const PipelineSettings& pipeline, EngineOptions options, const MemoryBudget& budget);

  // Throws UsageError if the models cannot search in this way, as translate would.
  void check(const SearchOptions& search) const;

  // Returns one response for each request, in order. Requests share batches whatever their search
  // options, and each gets what it would get alone, up to rounding. `progress` is told now and then
  // what share of the work is done, by one thread at a time.
  std::vector<Response> translate(std::span<const Request> requests,
                                  const std::function<void(double)>& progress = {});

  // A high estimate of the heap that a request holds until the call returns.
  [[nodiscard]] std::uint64_t request_bytes(const Request& request) const;
  // The most that those estimates should add up to in one call.
  [[nodiscard]] std::uint64_t room_for_requests() const;

 private:
  // What one search is for: a line, one of its sentences, or its reference.
  struct Part {
    std::size_t line = 0;                // The index of its request.
    std::size_t first_source_token = 0;  // Where it starts among the line's source tokens.
    std::size_t source_tokens = 0;
    Tokens forced;  // As text, so that unknown tokens keep their spelling.
    std::vector<Translation> found;
    std::vector<std::string> attention_tables;
  };
  struct Work {
    std::vector<SearchJob> jobs;
    std::vector<Part> parts;  // One for each job.
    std::vector<Response> results;
  };

  // The models, each with the views of attention that the options and a coverage penalty read.
  [[nodiscard]] std::vector<Member> members(bool has_coverage_penalty) const;
  // Whether there is memory to tokenize so many bytes of text.
  [[nodiscard]] bool has_room_for(std::size_t bytes) const;
  // The tokens of each part that goes to the model.
  std::vector<Tokens> cut(const Request& line, LineFate& fate);
  // Empty, with the fate set, if the target is too long.
  Tokens target_tokens(const Request& line, LineFate& fate);
  // These add the jobs of one request to the work.
  void plan(const Request& line, Work& work);
  void plan_reference(const Request& line, Work& work);
  // Turns the hypotheses of a part into its translations.
  void detokenize(const std::vector<Hypothesis>& hypotheses, std::span<const std::string> source,
                  Part& part) const;
  // The n-th translation of a line joins the n-th of each part, or its last if it has fewer.
  static void join(std::span<Part> parts, const SearchOptions& search, Response& result);

  std::vector<const Model*> models_;
  const Vocabularies& vocabularies_;
  const MemoryBudget& budget_;
  Pipeline pipeline_;
  std::uint64_t heap_per_line_byte_;
  Tokens forced_tags_;
  LineOptions options_;
  PhraseTable phrases_;
  SearchQueue queue_;
};

}  // namespace onmt
