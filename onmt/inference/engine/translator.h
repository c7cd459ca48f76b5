#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "data/phrase_table.h"
#include "onmt/inference/engine/search_queue.h"
#include "onmt/inference/engine/translated_line.h"
#include "transforms/pipeline.h"

namespace onmt {

struct TranslatorOptions {
  SearchOptions search;
  BatchLimit batch;
  LineOptions lines;
  PhraseTable phrases;      // For replacing unknown words.
  std::size_t threads = 1;  // See SearchQueue.
};

// Raw lines in, raw lines out.
class Translator {
 public:
  // The models, vocabularies and budget outlive this object. Throws UsageError if the options need
  // attention that a model does not have.
  Translator(const std::vector<const Model*>& models, const Vocabularies& vocabularies,
             const PipelineSettings& pipeline, TranslatorOptions options,
             const MemoryBudget& budget);

  // One result per line, in order; a line with no token needs no model. `progress` is told now and
  // then what share of the work is done.
  std::vector<TranslatedLine> translate(std::span<const InputLine> lines,
                                        const std::function<void(double)>& progress = {});

  // A high estimate of the heap that a line holds until the call returns, and the most that one
  // call's lines should hold.
  [[nodiscard]] std::uint64_t line_bytes(const InputLine& line) const;
  [[nodiscard]] std::uint64_t room_for_lines() const;

 private:
  // What one search is for: a line, one of its sentences, or its reference.
  struct Part {
    std::size_t line = 0;
    std::size_t first_source_token = 0;  // Among the line's.
    std::size_t source_tokens = 0;
    Tokens forced;  // As they were written, unknown ones too.
    std::vector<Translation> found;
    std::vector<std::string> attention_tables;
  };
  struct Work {
    std::vector<SearchJob> jobs;
    std::vector<Part> parts;  // For each job.
    std::vector<TranslatedLine> results;
  };

  // Whether there is room to transform so many bytes.
  [[nodiscard]] bool has_room_for(std::size_t bytes) const;
  // The tokens of each part that goes to the model.
  std::vector<Tokens> cut(const InputLine& line, LineFate& fate);
  // Empty, with the fate set, if they are too many.
  Tokens target_tokens(const InputLine& line, LineFate& fate);
  void plan(const InputLine& line, Work& work);
  void plan_reference(const InputLine& line, Work& work);
  void spell(const std::vector<Hypothesis>& hypotheses, std::span<const std::string> source,
             Part& part) const;
  void join(std::span<Part> parts, TranslatedLine& result) const;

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
