#include "onmt/distill/translation_job.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "data/base/atomic_file.h"
#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/base/process.h"
#include "data/base/text.h"
#include "data/input/line_reader.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/log/log.h"
#include "onmt/runtime/long_work.h"

namespace onmt {
namespace {

std::uint64_t checksum_of_start(const Path& path, std::uint64_t bytes) {
  const File file = File::open(path);
  return checksum_in_parts([&](const BytesVisitor& visit) {
    file.read_in_parts(0, std::min(file.size(), bytes), visit);
  });
}

// A line without a result fails a job at its end, and would do so at each repetition. Returns
// whether that is why this job failed, and throws if too many lines have none to go on without
// them.
bool lacks_few_lines(const Path& source, const Path& output) {
  if (!path_exists(output)) return false;
  const File written = File::open(output);
  if (written.size() == 0 || written.read_at(written.size() - 1, 1) != "\n") return false;
  LineReader sources(File::open(source));
  LineReader translations(File::open(output));
  sources.skip_long_lines();
  std::uint64_t lines = 0;
  std::uint64_t lacking = 0;
  for (std::string_view line, translation; sources.next_unchecked(line); ++lines) {
    if (!translations.next_unchecked(translation)) return false;
    lacking += translation.empty() && (!line.empty() || sources.was_too_long()) ? 1 : 0;
  }
  if (lacking == 0) return false;
  const std::string finding =
      fmt::format("{} of the {} lines of {} got no translation", lacking, lines, source.string());
  if (lacking > (lines / 100) + 1)
    throw RunError(fmt::format("{}; remove the cause that was logged, and delete {}", finding,
                               output.string()));
  log::warning("{}, and are left out", finding);
  return true;
}

// An OPUS-MT model with several target languages takes tgt_lang only as a flag.
bool needs_language_flag(const TranslationJob& job) {
  if (!job.options.contains("tgt_lang") || job.options.contains("src_prefix")) return false;
  const PipelineSettings pipeline = read_model_description(TensorFile(job.models[0])).pipeline;
  return pipeline.uses(kMarian) && !pipeline.tags.empty();
}

// Writes the options as a recipe beside the output, and returns the arguments that use it.
Tokens arguments_of(const TranslationJob& job, const Path& output) {
  yaml::Mapping options = job.options;
  if (!options.contains("fp32") && !options.contains("int8"))
    options.try_emplace("precision", Words{"auto"});
  options["model"] = {job.models.begin(), job.models.end()};
  options["src"] = {job.source};
  options["output"] = {output};
  const Path recipe = with_suffix(output, ".yaml");
  write_atomically(recipe, yaml::write_document("", {}, options));
  if (needs_language_flag(job))
    return {"-config", recipe, "-tgt_lang", join_tokens(options["tgt_lang"])};
  return {"-config", recipe};
}

}  // namespace

void run_program(const std::string& name, Tokens arguments, const std::optional<Path>& log,
                 const std::function<bool()>& is_overdue) {
  // Otherwise a signal to this process alone would leave the program running.
  const StopSignalScope catching;
  arguments.insert(arguments.begin(), program_folder() / name);
  ChildProcess child(tied_to_parent(std::move(arguments)), File::standard_output(),
                     log ? std::optional(File::create(*log)) : std::nullopt);
  while (!child.has_ended()) {
    throw_if_stopping();
    if (is_overdue && is_overdue()) throw Interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  const int code = child.wait();
  if (code == 0) return;
  throw_if_stopping();  // Ctrl-C reaches both.
  const std::string message = fmt::format("{} {}; see {}", name, code < 0 ? "was killed" : "failed",
                                          log ? log->string() : "its message above");
  if (code == 2) throw UsageError(message);
  throw RunError(message);
}

std::string TranslationJob::digest() const {
  // A checkpoint starts with the checksum of its header, which has those of all tensors.
  constexpr std::uint64_t kCheckpointStart = 256;
  std::string all = to_hex(checksum_of_start(source, UINT64_MAX));
  for (const Path& model : models) all += to_hex(checksum_of_start(model, kCheckpointStart));
  const Tokens of_speed =
      split_tokens("batch_size batch_type device gpu threads memory_limit keep_packed");
  for (const auto& [key, words] : options) {
    if (std::ranges::count(of_speed, key) == 0) all += fmt::format("{}={}\n", key, words);
    if (key != "glossary" && key != "memory" && key != "phrase_table") continue;
    for (const Path file : words) {
      require_readable(file, key);
      all += to_hex(checksum_of_start(file, UINT64_MAX));
    }
  }
  return to_hex(checksum(all)).substr(0, 8);
}

void TranslationJob::run(const Path& output, const Path& log) const {
  run_program("onmt-translate", arguments_of(*this, output), log);
}

void TranslationJob::run_to_end(const Path& output, const std::function<bool()>& is_overdue) const {
  if (path_exists(output)) return;
  const Path unfinished = with_suffix(output, ".part");
  Tokens arguments = arguments_of(*this, unfinished);
  arguments.emplace_back("-resume");
  try {
    run_program("onmt-translate", std::move(arguments), std::nullopt, is_overdue);
  } catch (const RunError&) {
    if (!lacks_few_lines(source, unfinished)) throw;
  }
  rename_file(unfinished, output);
  for (const char* suffix : {".job", ".yaml"}) remove_file(with_suffix(unfinished, suffix));
}

}  // namespace onmt
