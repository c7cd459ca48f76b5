#include "onmt/train/report/reporter.h"

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/log/metrics_file.h"
#include "onmt/runtime/long_work.h"

namespace onmt {
namespace {

double ratio(std::int64_t amount, auto per) {
  return static_cast<double>(amount) / static_cast<double>(per);
}

}  // namespace

void Reporter::add_scalars(std::int64_t step,
                           std::initializer_list<std::pair<std::string_view, double>> scalars) {
  try {
    if (events_) events_->add_scalars(step, scalars);
  } catch (const IoError& error) {
    events_.reset();
    log::warning("{}. No more TensorBoard events are written", error.what());
  }
}

void Reporter::draw_curves() {
  has_undrawn_validation_ = false;
  if (!curves_) return;
  const Path& save_model = options_.run.save_model;
  try {
    curves_->draw(with_suffix(save_model, ".curves.svg"), save_model.string(),
                  state_.best ? std::optional(state_.best->step) : std::nullopt);
  } catch (const IoError& error) {
    log::warning("{}. The curves are not up to date", error.what());
  }
}

Reporter::Reporter(const TrainOptions& options, const RunState& state, const MemoryBudget& budget,
                   bool writes_files, bool began_from_other_run)
    : options_(options), state_(state), budget_(budget), first_step_(state.step) {
  if (!writes_files) return;

  // A run that has yet to save keeps no line of an earlier attempt, whatever step it starts at.
  metrics_.emplace(with_suffix(options.run.save_model, ".metrics.jsonl"),
                   began_from_other_run ? 0 : first_step_);
  const RunOptions& run = options.run;
  curves_.emplace(with_suffix(run.save_model, ".metrics.jsonl"));
  if (!run.tensorboard_folder) return;
  // Each run has a folder of its own, so that runs can be compared.
  const Path folder = *run.tensorboard_folder /
                      fmt::format("{}-{:.8}", run.save_model.filename().string(), state.run_id);
  require_writable_folder(folder / "events", "tensorboard_log_dir");
  events_.emplace(folder, state.step + 1);
  log::info("Writing TensorBoard events to {}", folder.string());
}

void Reporter::add_step(std::int64_t step, std::optional<std::int64_t> last_step,
                        const StepOutcome& outcome, std::optional<double> seconds_to_max_time) {
  if (has_undrawn_validation_) {
    const LongWork drawing;
    draw_curves();
  }
  interval_.seconds += outcome.seconds;
  interval_.data_wait_seconds += outcome.data_wait_seconds;
  interval_.next_rate = outcome.next_rate;
  interval_.loss_scale = outcome.loss_scale;
  if (outcome.result == StepResult::updated) {
    interval_.totals += outcome.totals;
    since_start_ += outcome.totals;
    interval_.gradient_norms += outcome.gradient_norm;
    ++interval_.updates;
    interval_.batches += outcome.batches;
  }
  std::optional<double> seconds_left = seconds_to_max_time;
  if (last_step) {
    const double for_steps =
        progress_.seconds_spent() * ratio(*last_step - step, step - first_step_);
    seconds_left = std::min(for_steps, seconds_left.value_or(for_steps));
  }
  outlook_ = fmt::format("epoch: {:.2f};", outcome.epochs);
  if (seconds_left) outlook_ += fmt::format(" left: {};", format_duration(*seconds_left));
  log::set_activity(fmt::format("step: {}; {}", step, outlook_));
  progress_.update(seconds_left,
                   fmt::format("step {}, ppl {:.1f}", step, outcome.totals.perplexity()));
}

void Reporter::report_training(const RunState& state) {
  if (interval_.updates == 0) return;
  const auto [totals, updates, batches, gradient_norms, next_rate, loss_scale, seconds,
              data_wait_seconds] = std::exchange(interval_, {});
  const TrainMetrics metrics{.step = state.step,
                             .xent = totals.cross_entropy(),
                             .ppl = totals.perplexity(),
                             .acc = totals.accuracy_percent(),
                             .lr = next_rate,
                             .grad_norm = gradient_norms / static_cast<double>(updates),
                             .loss_scale = loss_scale,
                             .src_tokens = totals.source_tokens,
                             .tgt_tokens = totals.loss.tokens,
                             .tgt_tokens_per_s = ratio(totals.loss.tokens, seconds),
                             .pieces = totals.micro_batches,
                             .retries = totals.retries,
                             .skipped_steps = state.skipped_steps,
                             .skipped_pairs = state.skipped_pairs,
                             .peak_memory_bytes = budget_.peak_bytes(),
                             .data_wait_s = data_wait_seconds,
                             .elapsed_s = state.elapsed_s,
                             .align_xent = totals.alignment_cross_entropy()};
  if (metrics_) metrics_->write(metrics);
  add_scalars(metrics.step,
              {{"progress/xent", metrics.xent},
               {"progress/ppl", metrics.ppl},
               {"progress/accuracy", metrics.acc},
               {"progress/tgtper", metrics.tgt_tokens_per_s},
               {"progress/lr", metrics.lr},
               {"progress/grad_norm", metrics.grad_norm},
               {"progress/peak_memory_bytes", static_cast<double>(metrics.peak_memory_bytes)}});
  const auto last = options_.run.train_steps;
  log::info(
      "Step {:2}{}; acc: {:2.1f}; ppl: {:5.1f}; xent: {:2.1f}; lr: {:7.5f}; sents: {:7}; "
      "bsz: {:4.0f}/{:4.0f}/{:2.0f}; {:3.0f}/{:3.0f} tok/s; {:6.0f} sec; {}",
      state.step, last ? fmt::format("/{:5}", *last) : "", metrics.acc, metrics.ppl, metrics.xent,
      metrics.lr, totals.pairs, ratio(metrics.src_tokens, batches),
      ratio(metrics.tgt_tokens, batches), ratio(totals.pairs, batches),
      ratio(metrics.src_tokens, seconds), metrics.tgt_tokens_per_s, state.elapsed_s, outlook_);
}

void Reporter::report_translation(const TranslatedValidation& translated) {
  if (translated.reached_limit > 0) {
    log::info(
        "{} of {} translations were cut off at the length limit, as when they repeat themselves",
        translated.reached_limit, translated.counts.lines);
  }
  if (translated.too_large > 0)
    log::warning("{} lines did not fit in memory, and count as blank", translated.too_large);
  const ValidationOptions& options = options_.validation;
  const bool splits_at_spaces =
      options.tokenizer == BleuTokenizer::v13a || options.tokenizer == BleuTokenizer::none;
  if (splits_at_spaces && translated.counts.lacks_spaces() &&
      std::ranges::count(options.translation_metrics, Metric::bleu) > 0 &&
      !std::exchange(has_warned_of_spaces_, true)) {
    log::warning("The references have few spaces, so BLEU needs bleu_tokenizer: zh or char");
  }
}

void Reporter::report_validation(std::int64_t step, std::span<const SetResult> results) {
  for (const auto& [corpus, totals, score] : results) {
    const ValidMetrics metrics{.step = step,
                               .xent = score.xent,
                               .ppl = totals.perplexity(),
                               .acc = score.acc,
                               .tgt_tokens = score.tgt_tokens,
                               .pieces = totals.micro_batches,
                               .skipped_pairs = totals.skipped_pairs,
                               .bleu = score.bleu,
                               .chrf = score.chrf,
                               .corpus = corpus,
                               .align_xent = totals.alignment_cross_entropy()};
    if (metrics_) metrics_->write(metrics);
    const std::string set = corpus == results[0].corpus
                                ? "valid/"
                                : fmt::format("valid_{}/", file_name_part(metrics.corpus));
    add_scalars(step, {{set + "xent", metrics.xent},
                       {set + "ppl", metrics.ppl},
                       {set + "accuracy", metrics.acc}});
    if (metrics.bleu) add_scalars(step, {{set + "BLEU", *metrics.bleu}});
    if (metrics.chrf) add_scalars(step, {{set + "chrF", *metrics.chrf}});
  }
  has_undrawn_validation_ = curves_.has_value();
  const PassTotals& totals = results[0].totals;
  const ValidationScore& score = results[0].score;
  if (score.bleu) log::info("validation BLEU: {:g}", *score.bleu);
  if (score.chrf) log::info("validation chrF: {:g}", *score.chrf);
  if (since_start_.pairs > 0) {
    log::info("Train perplexity: {:g}", since_start_.perplexity());
    log::info("Train accuracy: {:g}", since_start_.accuracy_percent());
    log::info("Sentences processed: {}", since_start_.pairs);
  }
  log::info("Validation perplexity: {:g}", totals.perplexity());
  log::info("Validation accuracy: {:g}", totals.accuracy_percent());
  if (const auto loss = totals.alignment_cross_entropy())
    log::info("Validation alignment loss: {:g}", *loss);
  for (const SetResult& other : results.subspan(1)) {
    log::info("Corpus {}: perplexity {:g}, accuracy {:g}{}{}", other.corpus,
              other.totals.perplexity(), other.score.acc,
              other.score.bleu ? fmt::format(", BLEU {:g}", *other.score.bleu) : "",
              other.score.chrf ? fmt::format(", chrF {:g}", *other.score.chrf) : "");
  }
}

void Reporter::report_end(const RunState& state, std::string_view reason) {
  if (metrics_) metrics_->write_end(state.step, reason, state.elapsed_s);
  draw_curves();
  log::info("Training ended at step {}: {}", state.step, reason);
  if (state.skipped_steps + state.skipped_pairs > 0) {
    log::warning("In all, {} steps made no update and {} pairs were skipped for lack of memory",
                 state.skipped_steps, state.skipped_pairs);
  }
  if (!state.best) return;
  const Metric metric = options_.validation.chooses_best;
  const std::optional<ValidationScore>& start = state.starting_score;
  const ValidationScore& best = state.best->score;
  if (start && start->tgt_tokens == best.tgt_tokens && value_of(*start, metric) &&
      value_of(best, metric) && !is_better(best, *start, metric)) {
    log::warning(
        "No checkpoint beat the starting model, whose {} was {:g}; the best has {:g}. Keep that "
        "model, or try a lower learning_rate",
        name_of(metric), value_of(*start, metric).value_or(0), value_of(best, metric).value_or(0));
  }
  log::info("Best model found at step {}", state.best->step);
}

}  // namespace onmt
