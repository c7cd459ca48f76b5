#include "onmt/train/validation/validator.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/inference/engine/engine.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

constexpr std::size_t kWindowLines = 1024;
constexpr std::size_t kSampleLines = 128;
constexpr std::size_t kShownLines = 3;

// Lines that go to the engine in one call.
struct Window {
  std::vector<Request> sources;
  std::vector<std::string> references;
  std::size_t bytes = 0;
};

// The file of dump_preds. It is a by-product, so failing to write it must not end the run.
class Dump {
 public:
  Dump(const std::optional<Path>& folder, std::string_view corpus,
       std::optional<std::int64_t> step) {
    if (folder && step)
      attempt([&] {
        file_.emplace(*folder / fmt::format("preds.{}_step_{}.txt", file_name_part(corpus), *step));
      });
  }
  void write(const std::string& text) {
    attempt([&] {
      if (file_) file_->write(text);
    });
  }
  void commit() {
    attempt([&] {
      if (file_) file_->commit();
    });
  }

 private:
  template <class Action>
  void attempt(const Action& action) {
    try {
      action();
    } catch (const IoError& error) {
      file_.reset();
      log::warning("dump_preds: {}", error.what());
    }
  }

  std::optional<AtomicFile> file_;
};

void translate_window(const Window& window, Engine& engine, BleuTokenizer tokenizer, bool shows,
                      Dump& dump, TranslatedValidation& result) {
  engine.translate(window.sources, [&](std::size_t line, const Response& response) {
    const bool has_failed = response.has_failed();
    const Translation best = has_failed ? Translation() : response.translations[0];
    const std::string& translation = best.text;
    const std::string& source = window.sources[line].text;
    const std::string& reference = window.references[line];
    if (shows && std::cmp_less(result.counts.lines, kShownLines)) {
      log::info("SOURCE: {:.300}", source);
      log::info("   REF: {:.300}", reference);
      log::info("  PRED: {:.300}", translation);
    }
    result.counts.add(translation, reference, tokenizer);
    result.too_large += has_failed ? 1U : 0U;
    result.reached_limit += best.reached_limit ? 1U : 0U;
    dump.write(fmt::format("SOURCE: {}\nREF: {}\nPRED: {}\n\n", source, reference, translation));
  });
}

TranslatedValidation translate_corpus(const Corpus& corpus, Engine& engine,
                                      const ValidationOptions& options, Ranks& ranks,
                                      std::optional<std::int64_t> step) {
  // Rank 0 alone writes, so for a dump it needs every line.
  const std::size_t sharing = options.dump_folder ? 1 : ranks.count();
  const SearchOptions search{.beam_size = options.beam_size};
  TranslatedValidation own;
  ranks.run_share([&] {
    if (ranks.rank() >= sharing) return;
    Dump dump(options.dump_folder, corpus.options.name, step);
    Window window;
    const auto flush = [&] {
      translate_window(std::exchange(window, {}), engine, options.tokenizer, step.has_value(), dump,
                       own);
    };
    const std::size_t most = step ? SIZE_MAX : kSampleLines;
    std::size_t line = 0;
    for (std::size_t block = 0; block < corpus.stored.blocks() && line < most; ++block) {
      for (const TextPair& pair : corpus.stored.read_block(block)) {
        if (line == most) break;
        if (line++ % sharing != ranks.rank()) continue;
        window.sources.push_back({.text = std::string(pair.source), .search = &search});
        window.references.emplace_back(pair.target);
        window.bytes += pair.source.size() + pair.target.size();
      }
      if (window.sources.size() >= kWindowLines || window.bytes >= Engine::kWindowBytes / 2)
        flush();
    }
    flush();
    dump.commit();
  });
  TranslatedValidation all;
  for (const TranslatedValidation& share : ranks.gather(own)) {
    all.counts += share.counts;
    all.reached_limit += share.reached_limit;
    all.too_large += share.too_large;
  }
  return all;
}

}  // namespace

PassTotals Validator::score(const ValidationSet& set, std::uint64_t enough_tokens) {
  memory_.keep_within_limit();
  // A copy, so that how often a run validates cannot change how its steps are split.
  MicroBatcher micro_batcher = memory_.micro_batcher();
  PassTotals totals;
  const WeightAverage::InUse averaged(average_);
  PassResult own;
  std::size_t batches = 0;
  std::uint64_t tokens = 0;
  ranks_.run_share([&] {
    set.for_each_batch([&](const EncodedPairs& batch) {
      if (batches++ % ranks_.count() == ranks_.rank()) {
        const PassResult result =
            score_batch(model_, batch, vocabularies_.target.specials(), micro_batcher, guidance_);
        for (const MicroBatch& pair : result.too_large)
          memory_.warn_of_skipped(pair, set.corpus().options.name);
        own.counts += result.counts;
        own.loss += result.loss;
        own.alignment_loss += result.alignment_loss;
      }
      tokens += batch.source_tokens() + batch.predicted_tokens();
      return tokens < enough_tokens;
    });
  });
  for (const PassTotals& share : ranks_.gather(own.totals())) totals += share;
  return totals;
}

TranslatedValidation Validator::translate(const ValidationSet& set,
                                          std::optional<std::int64_t> step) {
  const WeightAverage::InUse averaged(average_);
  const MemoryBudget budget =
      memory_.budget().keeping(memory_.fixed().runtime + memory_.fixed().data);
  EngineOptions options{.batch = batch_};
  // A conversation cannot be split into sentences.
  if (set.corpus().record.findings == kConversationFinding) options.lines.max_input_length = 0;
  Engine engine({&model_}, vocabularies_, set.corpus().options.pipeline.for_translation(),
                std::move(options), budget);
  const TranslatedValidation result =
      translate_corpus(set.corpus(), engine, options_, ranks_, step);
  memory_.give_rest_to_micro_batches();
  return result;
}

std::optional<double> value_of(const ValidationScore& score, Metric metric) {
  if (metric == Metric::perplexity) return std::exp(std::min(score.xent, 100.0));
  if (metric == Metric::accuracy) return score.acc;
  return metric == Metric::bleu ? score.bleu : score.chrf;
}

bool is_better(const ValidationScore& left, const ValidationScore& right, Metric metric) {
  if (metric == Metric::perplexity) return left.xent < right.xent;
  return value_of(left, metric) > value_of(right, metric);
}

void Patience::add(const ValidationScore& score, const EarlyStoppingOptions& options) {
  const auto holds_for_all = [&](const auto& test) {
    return std::ranges::all_of(options.criteria, test);
  };
  const ValidationScore earlier = best.value_or(score);
  if (!best ||
      !holds_for_all([&](Metric metric) { return value_of(earlier, metric).has_value(); })) {
    *this = {.best = score};
  } else if (holds_for_all([&](Metric metric) { return is_better(score, earlier, metric); })) {
    *this = {.best = score};
    if (options.patience == 0) return;
    for (const Metric metric : options.criteria) {
      log::info("Model is improving {}: {:g} --> {:g}.",
                metric == Metric::accuracy ? "acc" : name_of(metric),
                value_of(earlier, metric).value_or(0), value_of(score, metric).value_or(0));
    }
  } else {
    const bool is_worse =
        holds_for_all([&](Metric metric) { return is_better(earlier, score, metric); });
    const std::int64_t spent = ++(is_worse ? worse : stalled);
    if (options.patience == 0) return;
    log::info("{} patience: {}/{}", is_worse ? "Decreasing" : "Stalled", options.patience - spent,
              options.patience);
  }
}

bool Patience::has_run_out(const EarlyStoppingOptions& options) const {
  return options.patience > 0 && std::max(worse, stalled) >= options.patience;
}

}  // namespace onmt
