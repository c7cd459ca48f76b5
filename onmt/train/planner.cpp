#include "onmt/train/planner.h"

#include <ATen/ops/ones.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/base/atomic_file.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/ops/ops.h"
#include "onmt/preprocess/subwords.h"
#include "onmt/runtime/long_work.h"
#include "onmt/train/plan_rules.h"
#include "onmt/train/training_run.h"

namespace onmt {
namespace {

// Of one matrix product of a middling layer, at the best of a few tries.
double measure_flops_per_second(const Device& device) {
  constexpr int kTries = 20;
  constexpr int kProducts = 4;
  const std::int64_t width = device.place.is_cpu() ? 256 : 1024;
  const auto kind = at::TensorOptions(device.place).dtype(device.compute_type);
  const auto reference_ops = ops::reference_scope_for(device.place, device.compute_type);
  const c10::NoGradGuard no_gradients;
  const at::Tensor value = at::ones({width, width}, kind.dtype(at::kFloat));
  const ops::Parameter weight{.value = value, .compute_weight = value.to(kind)};
  const at::Tensor input = at::ones({4 * width, width}, kind);
  double least = INFINITY;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const Stopwatch watch;
    at::Tensor output;
    for (int product = 0; product < kProducts; ++product) output = ops::linear(input, {&weight});
    static_cast<void>(output[0][0].item<float>());  // It waits for a GPU.
    least = std::min(least, watch.seconds());
  }
  return 2.0 * kProducts * static_cast<double>(input.numel() * width) / least;
}

// It writes the shards, which the run needs in any case.
TextFacts measure_text(const DataOptions& data) {
  const std::vector<Corpus> corpora = prepare_shards(data, ShardCheck::index).corpora;
  TextFacts text;
  for (const Corpus& corpus : corpora) {
    if (!corpus.options.is_trained_on()) continue;
    text.pairs += static_cast<double>(corpus.stored.pairs());
    for (std::size_t block = 0; block < corpus.stored.blocks(); ++block)
      text.bytes += corpus.stored.block_bytes(block);
  }
  return text;
}

// It lives for one call of plan_run.
class Planner {
 public:
  Planner(const RecipeSource& source, const RunSetting& setting, TrainOptions& options)
      : source_(source), setting_(setting), options_(options), recipe_(source.recipe) {}

  RunStart run() {
    const Json earlier = parse_json(setting_.ranks.broadcast(earlier_run().dump()));
    if (!earlier.is_null()) {
      restore(earlier);
      return setting_.start(options_);
    }
    const Situation situation = measure();
    if (!options_.run.train_from) choose_model(situation);
    RunTiming timing;
    {
      RunStart start = setting_.start(options_);
      adopt({{"seed", fmt::to_string(start.state.seed)}});
      choose_learning(situation, start.data.tokenization.vocabularies);
      timing = try_out(std::move(start));
    }
    choose_schedule(situation, timing);
    const log::Quiet quiet;
    return setting_.start(options_);
  }

 private:
  // The values rank as a preset's, so the user's own keys win.
  void adopt(const PlannedValues& values) {
    for (const auto& [key, value] : values) {
      recipe_.settings.set(*find_option(recipe_.groups, Command::train, key), split_tokens(value),
                           Origin::preset, "preset auto");
      planned_.insert(key);
    }
    const log::Quiet quiet;
    Recipe resolved = recipe_;
    options_ = source_.resolve(resolved);
  }

  [[nodiscard]] std::optional<double> stated(std::string_view key) const {
    const Settings& settings = source_.recipe.settings;
    return settings.is_given(key) ? parse_real(settings.text(key)) : std::nullopt;
  }

  [[nodiscard]] double seconds_spent() const {
    return setting_.ranks.gather(setting_.invocation.seconds())[0];
  }

  // Runs preprocessing work on the first rank, and gives its result to all.
  template <class Work>
  [[nodiscard]] auto on_first_rank(const Work& work) const {
    decltype(work()) result{};
    if (setting_.folder != nullptr) setting_.preprocess(options_.data, [&] { result = work(); });
    return setting_.ranks.gather(result)[0];
  }

  [[nodiscard]] Json earlier_run() const {
    if (setting_.folder == nullptr) return {};
    const LongWork verifying;
    const log::Quiet quiet;  // find_start tells of damaged checkpoints.
    const auto checkpoint = setting_.folder->newest_whole_checkpoint();
    if (!checkpoint) return {};
    const RunState state = RunState::read(*checkpoint);
    return {{"options", state.options},
            {"step", state.step},
            {"seed", state.seed},
            {"seconds", state.elapsed_s}};
  }

  void restore(const Json& earlier) {
    const auto before = earlier.at("options").get<std::map<std::string, Words>>();
    const auto value_before = [&](const std::string& key) {
      return before.contains(key) ? join_tokens(before.at(key)) : "";
    };
    PlannedValues values;
    for (const std::string& key : planned_keys(/*with_model=*/!options_.run.train_from)) {
      if (before.contains(key)) values[key] = value_before(key);
    }
    const std::optional<double> budget = options_.run.budget_seconds;
    const std::optional<double> budget_before = parse_seconds(value_before("time_budget"));
    const double planned = parse_real(value_before("train_steps")).value_or(0);
    std::optional<double> steps = stated("train_steps");
    if (!steps && budget && budget_before && budget != budget_before) {
      steps = steps_for_budget({.steps = planned,
                                .budget_seconds = *budget_before,
                                .steps_done = earlier.at("step"),
                                .seconds_spent = earlier.at("seconds")},
                               *budget);
      if (!steps) {
        throw UsageError(fmt::format("time_budget is too short: the run has trained for {} already",
                                     format_duration(earlier.at("seconds"))));
      }
    } else if (!steps && (budget.has_value() != budget_before.has_value() ||
                          stated("train_epochs") != parse_real(value_before("train_epochs")))) {
      log::warning("The plan stays as it was made; set train_steps to change its length");
    }
    const bool is_changed = steps && *steps != planned;
    if (is_changed) change_length(values, std::llround(*steps));
    values["seed"] = earlier.at("seed").dump();
    adopt(values);
    constexpr double kShareToFinish = 0.02;  // This invocation times nothing.
    limit_time(kShareToFinish * budget.value_or(0));
    if (is_changed) write_plan();
  }

  [[nodiscard]] Situation measure() const {
    const Ranks& ranks = setting_.ranks;
    const double flops = setting_.ranks.gather(measure_flops_per_second(setting_.device))[0];
    const Situation situation{
        .text = on_first_rank([&] { return measure_text(options_.data); }),
        .seconds = options_.run.budget_seconds.value_or(INFINITY) - seconds_spent(),
        .flops_per_second = flops * static_cast<double>(ranks.count()),
        .memory_bytes = std::ranges::min(setting_.ranks.gather(setting_.budget.limit())),
        .ranks = ranks.count(),
        .is_on_gpu = !setting_.device.place.is_cpu(),
        .fine_tunes = options_.run.train_from.has_value(),
        .is_student = options_.run.plans_student};
    log::info("Planning for {} pairs in {}, with matrix products at {:.0f} GFLOP/s",
              situation.text.pairs, format_bytes(static_cast<std::uint64_t>(situation.text.bytes)),
              situation.flops_per_second / 1e9);
    if (const std::string beyond = beyond_measurements(situation); !beyond.empty()) {
      log::info("This plan extrapolates: its rules were not measured {}", beyond);
    }
    return situation;
  }

  void choose_model(const Situation& situation) {
    const ModelSize size = model_size_for(situation, stated_width(source_.recipe.settings));
    PlannedValues values = plan_model(size, std::llround(stated("heads").value_or(0)));
    const DataOptions& data = options_.data;
    if (will_learn_subwords(data, /*overwrite=*/false) && data.subwords) {
      const auto merges = stated("learn_subwords_size").value_or(merges_for(situation, size));
      std::int64_t unmerged = 0;
      // Learning merges from counted words is quick, and their number leaves out the characters.
      if (data.subwords->files.source.type != SubwordType::bpe) {
        const std::uint64_t sample = subword_sample_bytes(merges);
        values["learn_subwords_sample"] = fmt::format("{}MiB", sample / kMebibyte);
        const std::uint64_t used = source_.recipe.settings.is_given("learn_subwords_sample")
                                       ? data.subwords->sample_bytes
                                       : sample;
        unmerged = on_first_rank([&] { return pieces_before_merges(open_shards(data), used); });
      }
      values["learn_subwords_size"] = fmt::to_string(unmerged + std::llround(merges));
    }
    // With `tokenize` the counts decide only the vocabulary's order.
    if (std::ranges::all_of(data.corpora, [](const CorpusOptions& corpus) {
          return corpus.pipeline.tokenizer().covers_any_text;
        }))
      values["n_sample"] = "30000";
    adopt(values);
  }

  void choose_learning(const Situation& situation, const Vocabularies& vocabularies) {
    const ModelDescription description{.options = options_.model, .vocabularies = vocabularies};
    const auto shapes = description.make_model(at::kFloat, at::kMeta);
    adopt(plan_learning(situation,
                        {.parameters = static_cast<double>(shapes->parameters().element_count()),
                         .width = static_cast<double>(options_.model.hidden_size),
                         .has_adapters = options_.tuning.lora.has_value(),
                         .has_twins = options_.loss.at(1).has_twins(),
                         .counts_tokens = options_.loader.batch.unit == BatchUnit::tokens}));
  }

  // Times steps that are then thrown away, so that the run depends on the plan alone.
  [[nodiscard]] RunTiming try_out(RunStart start) {
    const RunOptions& run = options_.run;
    const double seconds =
        trial_seconds(std::min(run.budget_seconds.value_or(0), run.max_seconds.value_or(INFINITY)));
    log::info("Timing steps for up to {}", format_duration(seconds));
    const log::Quiet quiet;
    TrainOptions dry = options_;
    dry.run.is_dry = true;
    // The full rate at once could kill so many units that the steps would be unusually quick.
    dry.schedule.learning_rate /= 10;
    const Stopwatch starting;
    TrainingRun trial(dry, std::move(start), setting_.budget, setting_.device, setting_.ranks);
    trial.probe_memory();
    seconds_to_start_ = setting_.ranks.gather(starting.seconds())[0];
    return time_run(trial, setting_.folder, seconds);
  }

  // The steps are fixed, so on a machine that slows down only this keeps the deadline.
  void limit_time(double seconds_to_finish) {
    RunOptions& run = options_.run;
    if (!run.budget_seconds) return;
    run.max_seconds =
        std::min(run.max_seconds.value_or(INFINITY), *run.budget_seconds - seconds_to_finish);
  }

  void choose_schedule(const Situation& situation, const RunTiming& timing) {
    const RunOptions& run = options_.run;
    const double spent = seconds_spent() + seconds_to_start_;
    SchedulePlan plan =
        plan_schedule(situation, {.timing = timing,
                                  .seconds = run.budget_seconds.value_or(INFINITY) - spent,
                                  .steps = stated("train_steps"),
                                  .epochs = stated("train_epochs"),
                                  .warmup_steps = stated("warmup_steps"),
                                  .cooldown_steps = stated("cooldown_steps"),
                                  .valid_steps = stated("valid_steps"),
                                  .cools_down = options_.schedule.method == DecayMethod::wsd,
                                  .reverses = obstacle_to_reversing(options_.data).empty()});
    if (plan.steps == 0) {
      throw UsageError(fmt::format(
          "time_budget is too short: preparing took {}, and a step takes {:.2g} s and a validation "
          "{:.2g} s. Give the run more time; what is prepared is kept",
          format_duration(spent), timing.step, timing.validation));
    }
    if (stated("valid_epochs")) plan.values.erase("valid_steps");
    if (stated("save_checkpoint_epochs")) plan.values.erase("save_checkpoint_steps");
    adopt(plan.values);
    constexpr double kSecondsToLaunchAndExit = 0.5;
    limit_time(timing.step + (1.25 * (timing.validation + timing.save)) + kSecondsToLaunchAndExit);
    log::info("The plan is {} steps, or {:.1f} epochs, in about {}{}", plan.steps,
              static_cast<double>(plan.steps) / timing.steps_per_epoch,
              format_duration(spent + plan.seconds),
              plan.is_ended_by_data && options_.run.budget_seconds
                  ? "; more would gain little on so few pairs"
                  : "");
    if (spent + plan.seconds > options_.run.budget_seconds.value_or(INFINITY))
      log::warning(
          "The length that the recipe states will not fit in time_budget, which stops the run");
    report();
  }

  void report() const {
    for (const std::string& key : planned_) {
      if (!recipe_.settings.is_given(key))
        log::info("  {}: {}", key, join_tokens(recipe_.settings.words(key)));
    }
    write_plan();
  }

  void write_plan() const {
    if (setting_.folder == nullptr) return;
    const Path path = with_suffix(options_.run.save_model, ".plan.yaml");
    write_atomically(path, source_.write(recipe_, /*spells_out_preset=*/true));
    log::info("Wrote the whole plan as a recipe to {}", path.string());
  }

  const RecipeSource& source_;
  const RunSetting& setting_;
  TrainOptions& options_;
  Recipe recipe_;  // The source's, with the plan so far.
  std::set<std::string> planned_;
  double seconds_to_start_ = 0;  // What the trial took up to its first step, as the run will.
};

}  // namespace

RunStart RunSetting::start(const TrainOptions& options) const {
  std::optional<RunStart> found;
  if (folder != nullptr) preprocess(options.data, [&] { found = find_start(options, *folder); });
  return broadcast_start(ranks, options, std::move(found));
}

RunStart plan_run(const RecipeSource& source, const RunSetting& setting, TrainOptions& options) {
  return Planner(source, setting, options).run();
}

}  // namespace onmt
