#include "onmt/serve/models/served_model.h"

#include <ATen/Parallel.h>

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/inference/jobs/model_setup.h"
#include "transforms/tokenizers/published.h"

namespace onmt {
namespace {

std::vector<Path> checkpoints_of(const TranslateOptions& options) {
  std::vector<Path> checkpoints;
  std::ranges::transform(options.models, std::back_inserter(checkpoints),
                         [](const Path& path) { return resolve_model_path(path); });
  return checkpoints;
}

SearchOptions for_ranks(SearchOptions search) {
  search.n_best = ServedModel::kMostRanks;
  search.beam_size = std::max(search.beam_size, search.n_best);
  return search;
}

}  // namespace

// All that one request needs for itself. Compiling its patterns takes longer than translating a
// sentence, so it is kept for the next.
class ServedModel::Desk final : private SentenceModel {
 public:
  explicit Desk(ServedModel& model)
      : model_(model), finder_(model.entry_.options.of_segments().patterns) {}

  std::vector<SegmentOutcome> translate_segments(std::span<Segment> segments,
                                                 const SegmentOrder& order) {
    order_ = &order;
    SegmentOptions options = model_.entry_.options.of_segments();
    options.splits_sentences = options.splits_sentences && order.splits_sentences;
    SentenceModel& self = *this;
    return translators_
        .try_emplace({order.glossary, order.splits_sentences}, self, finder_,
                     model_.resources_.at(order.glossary),
                     translator_options(options, model_.pipeline_.marks))
        .first->second.translate(segments);
  }

 private:
  bool fits(std::string_view text) override {
    const std::scoped_lock lock(model_.gauge_mutex_);
    return model_.gauge_->fits(text);
  }

  std::vector<SentenceResult> translate(std::span<const SentenceRequest> requests) override {
    const SearchOptions& search = order_->rank > 0 ? model_.wide_search_ : model_.search_;
    std::vector<SentenceResult> results;
    for (Response& response : model_.scheduler_->translate(
             engine_requests(requests, search, model_.constrained_search_), order_->caller)) {
      ++model_.sentences_;
      if (!response.has_failed()) model_.tokens_ += response.translations[0].tokens.size();
      results.push_back(
          sentence_result(std::move(response), std::max<std::size_t>(order_->rank, 1) - 1));
    }
    return results;
  }

  std::vector<WordAttention> attend(std::span<const BothSides<WordedText>> pairs) override {
    return model_.scheduler_->attend(pairs, order_->caller);
  }

  ServedModel& model_;
  SpanFinder finder_;
  std::map<std::pair<std::string, bool>, SegmentTranslator> translators_;
  const SegmentOrder* order_ = nullptr;
};

ServedModel::ServedModel(ModelEntry entry, const Device& device, const MemoryBudget& budget,
                         std::size_t workers)
    : entry_(std::move(entry)),
      budget_(budget),
      ensemble_(checkpoints_of(entry_.options), entry_.options.base_model,
                {.allows_shortlist = entry_.options.allows_shortlist,
                 .keeps_packed = entry_.options.keeps_packed}),
      pipeline_(pipeline_for(entry_.options, ensemble_.description().pipeline)),
      vocabularies_(PublishedOptions::from(pipeline_.options)
                        .with_start_token(ensemble_.description().vocabularies)),
      search_(search_for(entry_.options, vocabularies_.target)),
      constrained_search_(for_constraints(search_)),
      wide_search_(for_ranks(search_)) {
  const TranslateOptions& options = entry_.options;
  if (entry_.needs_tokenizer && !pipeline_.tokenizes()) {
    throw UsageError(
        "tokenizer: a served model tokenizes for itself, and this one has no tokenizer; give it "
        "its own with onmt-model import");
  }
  if (workers > 1 && !device.packed_type) throw UsageError("workers must be 1 on this device");
  SegmentOptions own = options.of_segments();
  resources_[""] = SegmentResources(own, budget_).tables;
  for (const auto& [name, path] : entry_.glossaries) {
    own.glossary = path;
    resources_[name] = SegmentResources(own, budget_).tables;
  }
  const std::vector<const Model*> models = ensemble_.load(
      device, budget_, {.search = search_, .max_input_length = options.lines.max_input_length});
  const auto make_engine = [&] {
    const EngineOptions engine{.batch = options.batch,
                               .lines = options.lines,
                               .averages_probabilities = options.averages_probabilities};
    return std::make_unique<Engine>(models, vocabularies_, pipeline_, engine, budget_);
  };
  gauge_ = make_engine();
  gauge_->check(search_);
  const auto alignment = heads_to_read(own, ensemble_.description());
  static_cast<void>(gauge_->word_aligner(alignment));  // A worker could not report a wrong head.
  std::generate_n(std::back_inserter(engines_), workers, make_engine);
  constexpr std::size_t kTokensInSentence = 64;
  const std::size_t places =
      options.batch.size / (options.batch.unit == BatchUnit::sentences ? 1 : kTokensInSentence);
  scheduler_ = std::make_unique<Scheduler>(
      engines_, std::max(at::get_num_threads() / static_cast<int>(workers), 1),
      std::max<std::size_t>(places, 1), alignment);
}

ServedModel::~ServedModel() = default;

std::vector<SegmentOutcome> ServedModel::translate(std::span<Segment> segments,
                                                   const SegmentOrder& order) {
  std::unique_ptr<Desk> desk;
  std::unique_lock lock(desks_mutex_);
  if (!free_desks_.empty()) {
    desk = std::move(free_desks_.back());
    free_desks_.pop_back();
  }
  lock.unlock();
  if (!desk) desk = std::make_unique<Desk>(*this);
  std::vector<SegmentOutcome> outcomes = desk->translate_segments(segments, order);
  lock.lock();
  free_desks_.push_back(std::move(desk));
  return outcomes;
}

}  // namespace onmt
