#include "onmt/inference/jobs/translate.h"

#include <ATen/Parallel.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/formats/checkpoint/converted_models.h"
#include "onmt/inference/engine/engine.h"
#include "onmt/inference/engine/ensemble.h"
#include "onmt/inference/jobs/document_job.h"
#include "onmt/inference/jobs/input_check.h"
#include "onmt/inference/jobs/job_input.h"
#include "onmt/inference/jobs/job_output.h"
#include "onmt/inference/jobs/line_report.h"
#include "onmt/inference/jobs/model_setup.h"
#include "onmt/inference/jobs/within_budget.h"
#include "onmt/log/log.h"
#include "onmt/log/progress_bar.h"
#include "onmt/log/units.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/allocator.h"
#include "onmt/runtime/device.h"
#include "onmt/runtime/system_resources.h"
#include "transforms/tokenizers/published.h"

namespace onmt {
namespace {

EngineOptions engine_options(const TranslateOptions& options, const Device& device,
                             PhraseTable phrases) {
  EngineOptions result{.batch = options.batch,
                       .lines = options.lines,
                       .phrases = std::move(phrases),
                       .averages_probabilities = options.averages_probabilities};
  if (options.writes_json) result.client_bytes_per_token = 128;
  if (device.packed_type) result.threads = static_cast<std::size_t>(at::get_num_threads());
  return result;
}

using Progress = std::function<void(double)>;

// `translate_window` adds the result of each line to the output.
void translate_stream(
    JobInput& input, JobOutput& output, const TranslateOptions& options,
    const std::function<void(std::span<const Request>, const Progress&)>& translate_window) {
  // A progress bar would be in the way of what is typed or shown on the same terminal.
  const bool shows_progress = (options.source || ::isatty(STDIN_FILENO) == 0) &&
                              (options.output || ::isatty(STDOUT_FILENO) == 0);
  ProgressBar bar;
  std::uint64_t lines_done = 0;
  // A job that may be resumed starts with small windows. However slow its model and however early
  // it is stopped, it then keeps about half of its work.
  constexpr std::size_t kFirstWindowBytes = 4 << 10;
  for (std::size_t bytes = options.resumes ? kFirstWindowBytes : Engine::kWindowBytes;;
       bytes = std::min(2 * bytes, Engine::kWindowBytes)) {
    const double share_before = input.share_read();
    const std::vector<Request> lines = input.read_window(bytes);
    if (lines.empty()) return;
    const double share_after = input.share_read();
    translate_window(lines, [&](double of_window) {
      if (!shows_progress) return;
      const double share = std::lerp(share_before, share_after, of_window);
      std::optional<double> seconds_left;
      if (share > 0 && lines_done > 0) seconds_left = bar.seconds_spent() * (1 - share) / share;
      const auto in_window =
          static_cast<std::uint64_t>(of_window * static_cast<double>(lines.size()));
      bar.update(seconds_left, fmt::format("{} lines", lines_done + in_window));
    });
    output.flush(input.mark());
    lines_done += lines.size();
  }
}

void translate_plain_lines(JobInput& input, Engine& engine, JobOutput& output,
                           const TranslateOptions& options, InputCheck& check,
                           const MemoryBudget& budget) {
  LineReport report(options, input.name());
  const Stopwatch watch;
  translate_stream(
      input, output, options, [&](std::span<const Request> lines, const Progress& progress) {
        check.look_at(lines);
        const auto write = [&](std::size_t index, const Response& response) {
          output.add(format_line(lines[index].number, response, options), response.has_failed());
          report.add(lines[index].number, response);
          check.add(lines[index], response);
        };
        engine.translate(lines, write, progress);
      });
  report.summarize(watch.seconds());
  check.summarize();
  input.warn_of_repairs();
  output.finish();
  input.require_equal_lengths();
  report.require_complete(budget.describe());
}

void translate_protected_lines(JobInput& input, SegmentJob& job, JobOutput& output,
                               const TranslateOptions& options, const MemoryBudget& budget) {
  std::optional<Path> file = options.of_segments().report;
  if (file && output.lines_done() > 0) {
    // The report of the earlier lines stays.
    file = with_suffix(*file, fmt::format(".from-{}", output.lines_done() + 1));
    log::info("The report of the remaining lines goes to {}", file->string());
  }
  SegmentReport report(input.name(), file);
  const Stopwatch watch;
  translate_stream(input, output, options,
                   [&](std::span<const Request> lines, const Progress& progress) {
                     job.translate_lines(lines, output, report, progress);
                   });
  report.finish(watch.seconds());
  input.warn_of_repairs();
  output.finish();
  report.require_complete(budget.describe());
}

// By how much the work makes the process grow.
std::uint64_t bytes_kept_by(const std::function<void()>& work) {
  const std::uint64_t before = resident_bytes();
  work();
  trim_heap();
  return std::max(resident_bytes(), before) - before;
}

std::vector<Path> checked_checkpoints(const TranslateOptions& options) {
  std::vector<Path> checkpoints;
  checkpoints.reserve(options.models.size());
  for (const Path& model : options.models) checkpoints.push_back(resolve_model_path(model));
  check_job_files(options, checkpoints);
  for (std::size_t at = 0; at < checkpoints.size(); ++at) {
    require_other_than_output(options.models[at], options);
    if (!is_foreign_model(options.models[at])) continue;
    for (const Path& file : files_behind(TensorFile(checkpoints[at])))
      require_other_than_output(file, options);
  }
  return checkpoints;
}

// Does all that needs the models. Returns the job of a document, which is yet to be finished.
std::unique_ptr<DocumentJob> run_models(const TranslateOptions& options) {
  const std::vector<Path> checkpoints = checked_checkpoints(options);
  const bool reads_document = options.segments && options.segments->reads_document();
  const auto output = reads_document ? nullptr : std::make_unique<JobOutput>(options, checkpoints);
  const Device device = set_up_device(options.device);
  ops::start_kernels(device, options.device.kernels);
  Ensemble ensemble(
      checkpoints, options.base_model,
      {.allows_shortlist = options.allows_shortlist, .keeps_packed = options.keeps_packed});
  for (const Path& base : ensemble.bases()) require_other_than_output(base, options);
  const PipelineSettings pipeline = pipeline_for(options, ensemble.description().pipeline);
  const Vocabularies vocabularies = PublishedOptions::from(pipeline.options)
                                        .with_start_token(ensemble.description().vocabularies);
  const MemoryBudget budget(options.device.memory_limit, device);
  const SearchOptions search = search_for(options, vocabularies.target);
  JobSize size{.search = search,
               .max_input_length = options.lines.max_input_length,
               .unpacking_bytes = reads_document ? 0 : unpacking_bytes_of_files(options),
               .only_scores = options.lines.target_use == TargetUse::scored_alone};
  PhraseTable phrases;
  if (const auto& path = options.phrase_table) {
    size.phrase_bytes = bytes_kept_by([&] {
      phrases = within_budget(budget, "phrase_table", path->string(),
                              [&] { return read_phrase_table(*path); });
    });
  }
  std::optional<SegmentResources> resources;
  std::unique_ptr<DocumentJob> document;
  if (options.segments) {
    size.document_bytes = bytes_kept_by([&] {
      resources.emplace(*options.segments, budget);
      if (reads_document) document = std::make_unique<DocumentJob>(options, checkpoints, budget);
    });
  }
  const std::vector<const Model*> models = ensemble.load(device, budget, size);
  Engine engine(models, vocabularies,
                options.lines.is_tokenized ? for_tokenized_text(pipeline) : pipeline,
                engine_options(options, device, std::move(phrases)), budget);
  engine.check(search);
  InputCheck check(options, pipeline);
  std::unique_ptr<SegmentJob> segments;
  if (resources)
    segments = std::make_unique<SegmentJob>(options.of_segments(), *resources, engine, search,
                                            ensemble.description(), budget);
  if (document) {
    document->translate(*segments);
    return document;
  }
  JobInput input(options, search, output->lines_done());
  // A stream shows its compression only now.
  if (input.unpacking_bytes() > size.unpacking_bytes + kMebibyte) {
    size.unpacking_bytes = input.unpacking_bytes();
    ensemble.require_room(device, budget, size);
  }
  output->open(input.mark());
  as_started_work([&] {
    if (segments) {
      translate_protected_lines(input, *segments, *output, options, budget);
    } else {
      translate_plain_lines(input, engine, *output, options, check, budget);
    }
  });
  output->require_earlier_lines();
  return nullptr;
}

}  // namespace

void translate(const TranslateOptions& options) {
  // A closed output ends the job quietly, also under a parent that ignores the signal.
  static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
  const std::unique_ptr<DocumentJob> document = run_models(options);
  if (!document) return;
  limit_tensor_bytes(0);
  trim_heap();
  as_started_work([&] { document->finish(); });
}

}  // namespace onmt
