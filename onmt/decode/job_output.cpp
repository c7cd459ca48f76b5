#include "onmt/decode/job_output.h"

#include <fmt/ranges.h>

#include "data/atomic_file.h"
#include "data/checksum.h"
#include "data/errors.h"
#include "data/json.h"
#include "data/paths.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

constexpr std::size_t kChunkBytes = 1 << 20;

bool is_ordinary(const std::optional<Path>& path) {
  std::error_code missing;
  return path && std::filesystem::is_regular_file(*path, missing);
}

// Its size and its start, which in a checkpoint has the checksums of all tensors. Neither changes
// when the file is copied or moved.
Json identity_of(const std::optional<Path>& path) {
  if (!path || !is_ordinary(path)) return nullptr;
  const File file = File::open(*path);
  return {file.size(),
          checksum(file.read_at(0, std::min<std::uint64_t>(file.size(), kChunkBytes)))};
}

// Some network file systems have no locks, which is no reason to refuse the job.
bool is_held_by_another(File& file) {
  try {
    return !file.lock(/*wait=*/false);
  } catch (const IoError&) {
    return false;
  }
}

std::string describe_job(const TranslateOptions& options, std::span<const Path> checkpoints) {
  Json job(options.deciding);
  for (const Path& checkpoint : checkpoints) job["model"].push_back(identity_of(checkpoint));
  job["src"] = identity_of(options.source);
  job["tgt"] = identity_of(options.targets);
  job["phrase_table"] = identity_of(options.phrase_table);
  return job.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

void check_job_files(const TranslateOptions& options, std::span<const Path> checkpoints) {
  std::vector<Path> inputs;
  const auto require = [&](const std::optional<Path>& path, std::string_view key) {
    if (path) require_readable(inputs.emplace_back(*path), key);
  };
  for (const Path& checkpoint : checkpoints) require(checkpoint, "model");
  require(options.source, "src");
  require(options.targets, "tgt");
  require(options.phrase_table, "phrase_table");
  if (options.part.count > 1 && !is_ordinary(options.source))
    throw UsageError("part reads the input twice; name an ordinary file with -src");
  const bool has_output = options.output && path_exists(*options.output);
  if (options.resumes && (!options.output || (has_output && !is_ordinary(options.output))))
    throw UsageError("resume reads the output so far; name an ordinary file with -output");
  if (!options.output) return;
  if (!has_output) require_writable_folder(*options.output, "output");
  if (!options.source) inputs.emplace_back(kStandardInputPath);
  for (const Path& input : inputs) {
    std::error_code missing;
    if (is_ordinary(input) && std::filesystem::equivalent(input, *options.output, missing)) {
      throw UsageError(
          fmt::format("output: {} is also an input, and would be lost; name another file",
                      options.output->string()));
    }
  }
}

JobOutput::JobOutput(const TranslateOptions& options, std::span<const Path> checkpoints)
    : options_(options) {
  if (!options.output) return;
  const Path& output = *options.output;
  // A link such as /dev/stdout has no place beside it.
  std::error_code missing;
  const auto kind = std::filesystem::symlink_status(output, missing);
  if (!exists(kind) || is_regular_file(kind)) {
    note_ = with_suffix(output, ".unfinished");
    job_ = describe_job(options, checkpoints);
  }
  if (!options.resumes || !path_exists(output)) return;
  if (note_ && path_exists(*note_)) require_same_job(*note_);
  count_results(output);
  log::info("Going on after the {} lines that {} has results for", lines_done_, output.string());
}

void JobOutput::require_same_job(const Path& note) const {
  std::vector<std::string> changed;
  try {
    const Json now = Json::parse(job_);
    const Json before = parse_json(read_whole_file(note, kChunkBytes));
    Json either = now;
    either.update(before);
    for (const auto& [key, value] : either.items()) {
      if (before.value(key, Json()) != now.value(key, Json())) changed.push_back(key);
    }
  } catch (const Json::exception&) {
    throw UsageError(
        fmt::format("resume: {} is damaged; remove it to go on without its check", note.string()));
  }
  if (changed.empty()) return;
  throw UsageError(
      fmt::format("resume: the output was begun with another {}; repeat the first command, or "
                  "remove {} to go on all the same",
                  fmt::join(changed, ", "), note.string()));
}

void JobOutput::count_results(const Path& output) {
  const File file = File::open(output);
  const std::uint64_t size = file.size();
  std::uint64_t lines = 0;
  for (std::uint64_t offset = 0; offset < size; offset += kChunkBytes) {
    const std::string chunk =
        file.read_at(offset, std::min<std::uint64_t>(kChunkBytes, size - offset));
    for (std::size_t end = chunk.find('\n'); end != std::string::npos;
         end = chunk.find('\n', end + 1)) {
      if (++lines % options_.output_lines_per_line() == 0) bytes_done_ = offset + end + 1;
    }
  }
  lines_done_ = lines / options_.output_lines_per_line();
}

void JobOutput::open() {
  if (!options_.output) return;
  try {
    file_ = File::append(*options_.output);
    if (is_ordinary(options_.output)) {
      if (is_held_by_another(file_))
        throw UsageError(fmt::format("output: another job is writing {}", file_.name()));
      file_.truncate(bytes_done_);
    }
  } catch (const IoError& error) {
    throw UsageError(fmt::format("output: {}", error.what()));
  }
  try {
    if (note_) write_atomically(*note_, job_);
  } catch (const IoError& error) {
    log::warning("{}; resume could not tell this job from another", error.what());
    note_.reset();
  }
}

void JobOutput::write(std::string_view text) {
  file_.write(text);
}

void JobOutput::finish() {
  if (!note_) return;
  file_.sync();
  remove_file(*note_);
}

}  // namespace onmt
