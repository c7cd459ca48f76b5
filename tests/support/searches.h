#pragma once

#include "onmt/inference/search/search.h"
#include "onmt/ops/ops.h"
#include "tests/support/models.h"

// Helpers for tests of decoding. Header-only, since the support library does not link LibTorch.
namespace onmt::test {

using Ids = std::vector<TokenId>;
inline constexpr SpecialIds kSpecials;

inline std::unique_ptr<Model> packed_copy(const Model& model, at::ScalarType type) {
  auto copy = make_model(model.spec(), {kVocabularySize, kVocabularySize}, at::kFloat);
  const auto by_name = [&](const ops::Parameter& own, const at::Tensor& values) {
    values.copy_(
        std::ranges::find(model.parameters().all(), own.name, &ops::Parameter::name)->value);
  };
  copy->parameters().fill(by_name, type);
  return copy;
}

// The next token's log-probabilities from a full forward pass, with no cache.
inline at::Tensor full_pass(const Model& model, const Ids& source, const Ids& prefix) {
  Sequences sources;
  Sequences targets;
  sources.add(source);
  targets.add(prefix, kSpecials.start);
  return ops::linear(model.run({.source = sources, .target = targets}), model.output_layer())[-1]
      .log_softmax(0)
      .detach();
}

// Runs the jobs in one batch, with `options` for those that have none. Returns their hypotheses.
inline std::vector<std::vector<Hypothesis>> run_jobs(NextTokenModel& model,
                                                     std::vector<SearchJob> jobs,
                                                     const SearchOptions& options) {
  std::vector<const SearchJob*> all;
  all.reserve(jobs.size());
  for (SearchJob& job : jobs) {
    if (job.options == nullptr) job.options = &options;
    all.push_back(&job);
  }
  Search search(model, kSpecials);
  search.add(all);
  std::vector<std::vector<Hypothesis>> found(jobs.size());
  for (std::size_t left = jobs.size(); left > 0;) {
    for (SearchResult& result : search.step()) {
      found[static_cast<std::size_t>(result.job - jobs.data())] = std::move(result.hypotheses);
      --left;
    }
  }
  return found;
}

// The best hypothesis for each source.
inline std::vector<Hypothesis> search(const Model& model, const std::vector<Ids>& sources,
                                      const SearchOptions& options) {
  std::vector<SearchJob> jobs;
  jobs.reserve(sources.size());
  for (const Ids& source : sources) jobs.push_back({.source = source});
  ModelDecoder decoder({{.model = &model}});
  std::vector<Hypothesis> best;
  for (const auto& hypotheses : run_jobs(decoder, jobs, options)) best.push_back(hypotheses.at(0));
  return best;
}

}  // namespace onmt::test
