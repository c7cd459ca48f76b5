#include "onmt/distill/student_release.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "data/base/errors.h"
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
#include "onmt/train/learner.h"

namespace onmt {
namespace {

// It takes about three times its text in memory, beside tables that grow with the vocabulary.
Shortlist shortlist_within(const Settings& recipe, const PreparedData& data,
                           const ModelDescription& model, const ShortlistSize& size,
                           std::size_t threads) {
  constexpr std::uint64_t kMostText = 256 * kMebibyte;
  const std::optional<std::uint64_t> room = room_within_limit(recipe);
  const std::uint64_t left = room.value_or(available_bytes().value_or(UINT64_MAX));
  try {
    std::optional<GrowthLimit> limit;
    if (room) limit.emplace(*room);
    return learn_shortlist(sample_training_pairs(data, std::clamp(left / 8, kMebibyte, kMostText)),
                           model, size, threads);
  } catch (const std::bad_alloc&) {
    throw UsageError(
        "training has ended, but its shortlist does not fit in memory_limit; repeat the command "
        "with more memory");
  }
}

void warn_if_unprepared_for_int8(const TrainOptions& run, const TensorFile& best) {
  const auto step = parse_json(best.metadata("run")).at("step").get<std::int64_t>();
  if (run.tuning.int8_share > 0 && !trains_for_int8(run, step - 1))
    log::warning("The best checkpoint, of step {}, is from before the steps of int8_share", step);
}

// Returns the corpora, which it has opened for the shortlist.
std::vector<Corpus> write_student(const TrainOptions& run, const Settings& recipe,
                                  const ShortlistSize& size, const Path& output) {
  const TensorFile best(resolve_model_path(run.run.save_model, "save_model"));
  warn_if_unprepared_for_int8(run, best);
  ModelDescription model = read_model_description(best);
  PreparedData data =
      open_prepared(run.data, Tokenization{.subword_models = model.pipeline.subword_models,
                                           .vocabularies = model.vocabularies});
  model.shortlist = std::make_shared<const Shortlist>(
      shortlist_within(recipe, data, model, size, run.data.threads));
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
    job.options["keep_packed"] = {"false"};  // So that both runs take as long to load.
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
  for (const char* key : {"gpu", "precision", "fp32", "int8"}) job.options.erase(key);
  job.options["device"] = {"cpu"};
}

void compare_with_teacher(const Corpus& corpus, const Path& student, const TrainOptions& run,
                          const Recipe& recipe, const DistillOptions& options) {
  // A larger teacher might take hours on the CPU, or not fit in its memory.
  constexpr std::int64_t kMostParametersOnCpu = 1'000'000'000;
  log::info("Translating corpus {} for the comparison", corpus.options.name);
  const Comparison comparison(corpus, run);
  // A set that is split from a corpus has that corpus's languages and tags.
  const auto& split = run.data.valid_split;
  const std::string name =
      split && corpus.options.name == kValidCorpus ? split->corpus : corpus.options.name;
  const std::vector<CorpusSettings> corpora = as_if_translated(recipe, options).corpora;
  const auto own = std::ranges::find(corpora, name, &CorpusSettings::name);
  const Settings settings =
      own == corpora.end() ? recipe.settings : recipe.settings.overridden_by(own->settings);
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
  add_corpus_options(settings, job);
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
  const std::vector<Corpus> corpora =
      write_student(run, recipe.settings, options.shortlist, output);
  give_back_memory();
  const auto sets = validation_corpora(corpora);
  if (sets.empty()) return;
  const auto warn = [](const std::exception& error) {
    log::warning("The student is released, but there is no comparison: {}", error.what());
  };
  try {
    compare_with_teacher(*sets[0], output, run, recipe, options);
  } catch (const UsageError& error) {
    warn(error);
  } catch (const RunError& error) {
    warn(error);
  }
}

}  // namespace onmt
