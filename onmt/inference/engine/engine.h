#pragma once

#include <functional>
#include <span>
#include <vector>

#include "data/word_tables.h"
#include "onmt/inference/engine/request.h"
#include "onmt/inference/engine/search_queue.h"
#include "onmt/inference/engine/word_aligner.h"
#include "transforms/long_text.h"
#include "transforms/pipeline.h"

// Translation from text to text. onmt-translate and validation are its clients.
namespace onmt {

// What all requests to one engine share.
struct EngineOptions {
  BatchLimit batch;
  LineOptions lines;
  PhraseTable phrases;      // For replacing unknown words.
  std::size_t threads = 1;  // That each run a batch of their own; see SearchQueue.
  // An ensemble averages its models' probabilities if this is set, and else their logarithms.
  bool averages_probabilities = false;
  // The heap that the client takes for each token of a response, while it writes that one out.
  std::uint64_t client_bytes_per_token = 16;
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

  // Gets the index of a request, and its response.
  using Answer = std::function<void(std::size_t, Response)>;

  // Answers each request, in order. Requests share batches whatever their search options, and each
  // gets what it would get alone, up to rounding. They are worked on in groups whose tokens and
  // results fit in the budget, so the client should drop each response before it returns, and keep
  // the text of one call to about kWindowBytes. `progress` is told now and then what share of the
  // work is done, by one thread at a time.
  void translate(std::span<const Request> requests, const Answer& answer,
                 const std::function<void(double)>& progress = {});
  // For a few requests.
  std::vector<Response> translate(std::span<const Request> requests);

  // See SearchQueue::host_bytes.
  [[nodiscard]] std::uint64_t host_bytes() const { return queue_.host_bytes(); }
  // Whether a text goes to the model whole.
  bool fits(std::string_view text);
  // It reads the first model's attention, with this object's tokenizer and memory, between calls of
  // translate. Without options it chooses the heads itself.
  WordAligner word_aligner(const std::optional<AlignmentOptions>& options);

  static constexpr std::size_t kWindowBytes = 1 << 20;

 private:
  friend class EngineStream;

  // What one search is for: a line, one of its sentences, or its reference.
  struct Part {
    std::size_t line = 0;                // The index of its request.
    std::size_t first_source_token = 0;  // Where it starts among the line's source tokens.
    std::size_t source_tokens = 0;
    Tokens forced;  // As text, so that unknown tokens keep their spelling.
    std::vector<Translation> found;
    std::vector<std::string> attention_tables;
  };
  // A group of requests that are searched together.
  struct Work {
    std::vector<SearchJob> jobs;
    std::vector<Part> parts;  // One for each job.
    std::vector<Response> results;
    std::vector<std::uint64_t> bytes;  // For each request, the heap that it has come to need.
    std::uint64_t most_bytes = 0;      // What all of them could need in the end.
    std::uint64_t mbr_bytes = 0;       // What MBR could need besides, for one job at a time.
  };

  // The models, each with the views of attention that the options and a coverage penalty read.
  [[nodiscard]] std::vector<Member> members(bool has_coverage_penalty) const;
  // Whether there is memory to tokenize so many bytes of text.
  [[nodiscard]] bool has_room_for(std::size_t bytes) const;
  // Visits the tokens of each part that goes to the model, until `take` returns false.
  void cut(const Request& line, LineFate& fate, const std::function<bool(Tokens)>& take);
  // Empty, with the fate set, if the target is too long.
  Tokens target_tokens(const Request& line, LineFate& fate);
  // The heap for a search's results, if it has so many tokens in and in each translation.
  [[nodiscard]] std::uint64_t result_bytes(std::size_t source, std::size_t output,
                                           std::size_t translations) const;
  // The jobs of one request. There are none if its tokens need more than `room`.
  Work plan(const Request& line, std::uint64_t room);
  void plan_reference(const Request& line, Work& work);
  void plan_text_score(const Request& line, Work& work);
  // Takes the hypotheses of one job; none if it did not fit in memory.
  void take_result(Work& work, std::size_t index, std::vector<Hypothesis> hypotheses,
                   const Request& request, std::uint64_t room) const;
  // The response to a request, once its parts, which start at `first`, have their results.
  Response complete(Work& work, std::size_t line, std::size_t first,
                    const SearchOptions& search) const;
  // Runs the jobs and answers the requests. One whose results outgrow `room` is out of memory.
  void search(Work work, std::span<const Request> requests, std::uint64_t room,
              const Answer& answer, const std::function<void(double)>& progress);
  // The tokens of a part's hypothesis, and their text.
  [[nodiscard]] Tokens output_tokens(const Hypothesis& hypothesis, const Part& part) const;
  [[nodiscard]] std::string output_text(const Tokens& tokens, const Hypothesis& hypothesis,
                                        std::span<const std::string> source) const;
  // The `count` hypotheses that MBR ranks first, or none if comparing them needs more than `room`.
  [[nodiscard]] std::vector<Hypothesis> choose_by_mbr(std::vector<Hypothesis> hypotheses,
                                                      std::size_t count,
                                                      std::span<const std::string> source,
                                                      const Part& part, std::uint64_t room) const;
  // Turns the hypotheses of a part into its translations.
  void detokenize(const std::vector<Hypothesis>& hypotheses, std::span<const std::string> source,
                  Part& part) const;
  // The n-th translation of a line joins the n-th of each part, or its last if it has fewer.
  void join(std::span<Part> parts, const SearchOptions& search, Response& result) const;

  std::vector<const Model*> models_;
  const Vocabularies& vocabularies_;
  const MemoryBudget& budget_;
  Pipeline pipeline_;
  std::uint64_t heap_per_line_byte_;
  Tokens forced_tags_;
  std::vector<TokenId> other_ends_;
  LineOptions options_;
  std::uint64_t client_bytes_per_token_;
  SentenceSplitter splitter_;
  PhraseTable phrases_;
  SearchQueue queue_;
};

}  // namespace onmt
