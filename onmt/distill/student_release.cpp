#include "onmt/distill/student_release.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/distill/shortlist_learning.h"
#include "onmt/distill/teacher.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/formats/checkpoint/released_model.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/metrics/translation_counts.h"
#include "onmt/preprocess/lexicon/lexicon.h"
#include "onmt/runtime/allocator.h"
#include "onmt/runtime/gpu.h"
#include "onmt/runtime/system_resources.h"

namespace onmt {
namespace {

// Learning a shortlist takes about three times its text in memory.
std::uint64_t shortlist_text_bytes(const TrainOptions& run) {
  constexpr std::uint64_t kMostText = 256 * kMebibyte;
  const std::uint64_t limit =
      run.device.memory_limit.value_or(available_bytes().value_or(UINT64_MAX));
  return std::clamp((limit - std::min(limit, resident_bytes())) / 8, kMebibyte, kMostText);
}

// Returns the corpora, which it has opened for the shortlist.
std::vector<Corpus> write_student(const TrainOptions& run, const ShortlistSize& size,
                                  const Path& output) {
  const TensorFile best(resolve_model_path(run.run.save_model, "save_model"));
  ModelDescription model = read_model_description(best);
  PreparedData data =
      open_prepared(run.data, Tokenization{.subword_models = model.pipeline.subword_models,
                                           .vocabularies = model.vocabularies});
  model.shortlist = std::make_shared<const Shortlist>(learn_shortlist(
      sample_training_pairs(data, shortlist_text_bytes(run)), model, size, run.data.threads));
  model.search = {{"beam_size", "1"}};
  TensorFileContent content = released_model(best, model, {.matrices = IntegerType::int8});
  content.metadata["precision"] = Json("auto").dump();
  write_tensor_file(output, content);
  log::info("Wrote {}, from {}", output.string(), best.name());
  return std::move(data.corpora);
}

std::int64_t parameters_in(const std::vector<Path>& models) {
  std::int64_t count = 0;
  for (const Path& model : models) {
    const auto shapes = read_model_description(TensorFile(model)).make_model(at::kFloat, at::kMeta);
    count += shapes->parameters().element_count();
  }
  return count;
}

// Scores and times models on one validation corpus, whose files it keeps in a folder.
class Comparison {
 public:
  Comparison(const Corpus& corpus, const TrainOptions& run)
      : folder_(with_suffix(run.run.save_model, ".comparison")),
        tokenizer_(run.validation.tokenizer) {
    require_writable_folder(source(), "save_model");
    write_corpus_side(corpus, Side::source, source());
    write_corpus_side(corpus, Side::target, folder_ / "reference.txt");
    File::create(folder_ / "empty.txt");
  }

  [[nodiscard]] Path source() const { return folder_ / "source.txt"; }

  static std::string heading() {
    return fmt::format(kRow, "", "BLEU", "chrF", "Parameters", "File", "Lines/s");
  }

  // The time that the job takes without any line is that of loading, and is not counted.
  [[nodiscard]] std::string row(const std::string& name, TranslationJob job) const {
    const Path output = folder_ / (name + ".txt");
    const auto seconds_for = [&](const Path& lines) {
      job.source = lines;
      const Stopwatch watch;
      job.run(output, folder_ / (name + ".log"));
      return watch.seconds();
    };
    const double loading = seconds_for(folder_ / "empty.txt");
    const double seconds = std::max(seconds_for(source()) - loading, 0.01);
    TranslationCounts counts;
    LineReader translations(File::open(output));
    LineReader references(File::open(folder_ / "reference.txt"));
    for (std::string_view own, reference; translations.next(own) && references.next(reference);)
      counts.add(own, reference, tokenizer_);
    std::uint64_t bytes = 0;
    for (const Path& model : job.models) bytes += std::filesystem::file_size(model);
    return fmt::format(kRow, name, fmt::format("{:.2f}", counts.bleu()),
                       fmt::format("{:.2f}", counts.chrf()), parameters_in(job.models),
                       fmt::format("{:.1f} MB", static_cast<double>(bytes) / 1e6),
                       fmt::format("{:.1f}", static_cast<double>(counts.lines) / seconds));
  }

 private:
  static constexpr std::string_view kRow = "  {:8}{:>7}{:>7}{:>13}{:>12}{:>10}";

  Path folder_;
  BleuTokenizer tokenizer_;
};

void use_cpu(TranslationJob& job) {
  job.options.erase("gpu");
  job.options.erase("precision");
  job.options["device"] = {"cpu"};
}

void compare_with_teacher(const Corpus& corpus, const Path& student, const TrainOptions& run,
                          const Recipe& recipe, const DistillOptions& options) {
  // A larger teacher might take hours on the CPU, or not fit in its memory.
  constexpr std::int64_t kMostParametersOnCpu = 1'000'000'000;
  log::info("Translating corpus {} for the comparison", corpus.options.name);
  const Comparison comparison(corpus, run);
  const auto own = std::ranges::find(recipe.corpora, corpus.options.name, &CorpusSettings::name);
  const Settings settings =
      own == recipe.corpora.end() ? recipe.settings : recipe.settings.overridden_by(own->settings);
  Tokens table{Comparison::heading()};
  std::string_view place = "on the CPU in int8";
  if (!options.teachers.empty()) {
    TranslationJob job = teacher_job(options, settings, comparison.source());
    if (parameters_in(job.models) <= kMostParametersOnCpu) {
      use_cpu(job);
    } else {
      place = "with the student on the CPU, and the teacher where it taught";
    }
    table.push_back(comparison.row("teacher", job));
  }
  TranslationJob job{.models = {student}};
  add_device_options(settings, job.options);
  use_cpu(job);
  table.push_back(comparison.row("student", job));
  log::info("Corpus {}, {}:", corpus.options.name, place);
  for (const std::string& line : table) log::info("{}", line);
}

}  // namespace

void release_student(const TrainOptions& run, const Recipe& recipe, const DistillOptions& options) {
  if (run.tuning.lora) {
    log::info("An adapter is not released; onmt-model merge makes a whole model of it");
    return;
  }
  gpu::release_cache();
  const Path output = with_suffix(run.run.save_model, ".int8.safetensors");
  const auto give_back_memory = [] {
    limit_tensor_bytes(0);
    limit_tensor_bytes(UINT64_MAX);
    trim_heap();
  };
  give_back_memory();
  const std::vector<Corpus> corpora = write_student(run, options.shortlist, output);
  give_back_memory();
  if (const auto sets = validation_corpora(corpora); !sets.empty())
    compare_with_teacher(*sets[0], output, run, recipe, options);
}

}  // namespace onmt
