#include "onmt/distill/teacher.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/preprocess/shards.h"
#include "onmt/runtime/device_options.h"
#include "onmt/runtime/gpu.h"
#include "onmt/runtime/system_resources.h"
#include "transforms/text/prompt.h"
#include "transforms/tokenizers/published.h"

namespace onmt {
namespace {

// The source and target file of each corpus that is replaced, by its name.
using ReplacedCorpora = std::map<std::string, BothSides<Path>>;

DataOptions original_data(Recipe recipe) {
  const log::Quiet quiet;  // The run will give the same warnings.
  if (recipe.corpora.empty() || recipe.settings.has("data"))
    throw UsageError("teacher needs a recipe that lists its corpora under data");
  if (is_language_model(recipe.settings))
    throw UsageError("teacher trains a model with an encoder; remove it, or model_task");
  DataOptions data = data_options(recipe);
  for (const CorpusOptions& corpus : data.corpora) {
    if (!corpus.is_validation() || corpus.input.format != &plain_format()) continue;
    throw UsageError(
        fmt::format("corpus {} is for validation, which needs real translations and not path_txt",
                    corpus.name));
  }
  return data;
}

// A validation set that is split from a training corpus keeps its references, in files of its own.
bool is_replaced(const CorpusOptions& corpus, const DataOptions& data) {
  return corpus.is_trained_on() || (data.valid_split && corpus.name == kValidCorpus);
}

Recipe with_files(Recipe recipe, const DataOptions& data, const ReplacedCorpora& files) {
  for (const char* key : {"teacher", "teacher_options"}) recipe.settings.erase(key);
  if (const auto& split = data.valid_split) {
    CorpusSettings valid = *std::ranges::find(recipe.corpora, split->corpus, &CorpusSettings::name);
    valid.name = kValidCorpus;
    valid.settings.erase("dedupe");
    recipe.corpora.push_back(std::move(valid));
    recipe.settings.erase("valid_split");
    recipe.settings.set(*find_option(recipe.groups, recipe.command, "valid_split"), {"0"},
                        Origin::fallback, "teacher");
  }
  for (CorpusSettings& corpus : recipe.corpora) {
    if (!files.contains(corpus.name)) continue;
    const std::vector<OptionSpec> of_format = corpus_format_rows();
    for (const OptionSpec& row : of_format) corpus.settings.erase(row.name);
    corpus.settings.set_fallbacks(of_format);
    const auto set = [&](std::string_view key, const std::string& value) {
      corpus.settings.set(*find_option(corpus_rows(), key), {value}, Origin::flag, corpus.place);
    };
    set("path_src", files.at(corpus.name).source);
    set("path_tgt", files.at(corpus.name).target);
    if (corpus.settings.has("encoding") || recipe.settings.has("encoding"))
      set("encoding", "UTF-8");
  }
  // The originals have been checked, and the user cannot mend a teacher's empty line.
  if (recipe.settings.text("skip_empty_level") == "error") {
    recipe.settings.set(*find_option(recipe.groups, recipe.command, "skip_empty_level"),
                        {"warning"}, Origin::flag, "teacher");
  }
  return recipe;
}

Recipe without_teacher(Recipe recipe) {
  log::info("A dry run translates nothing: it leaves out the teacher's time, and any path_txt");
  for (const char* key : {"teacher", "teacher_options"}) recipe.settings.erase(key);
  std::erase_if(recipe.corpora,
                [](const CorpusSettings& corpus) { return corpus.settings.has("path_txt"); });
  if (std::ranges::all_of(recipe.corpora,
                          [](const CorpusSettings& corpus) { return corpus.name == kValidCorpus; }))
    throw UsageError("dry_run translates nothing, so it needs a corpus with both sides; remove it");
  return recipe;
}

PipelineSettings pipeline_of(const TranslationJob& job) {
  return read_model_description(TensorFile(job.models[0])).pipeline;
}

// Whether it is a published model such as T5, which is told its task in words and not by a token.
bool takes_instructions(const PipelineSettings& pipeline) {
  return pipeline.tokenizer().is_published && pipeline.uses(kPrefix) && !pipeline.uses(kMarian) &&
         !PublishedOptions::from(pipeline.options).needs_language(Side::target);
}

// A target's suffix stays in a model's output, so the student's transform would add a second one.
void require_single_suffix(const Settings& corpus, const TranslationJob& job) {
  if (corpus.text_or("tgt_suffix", "").empty() ||
      pipeline_of(job).affix(kSuffix, Side::target).empty())
    return;
  throw UsageError(
      "the teacher writes its own tgt_suffix, which the student learns from it; remove tgt_suffix "
      "from the training corpora");
}

void add_device_options(const Settings& recipe, yaml::Mapping& options) {
  for (const char* key : {"device", "threads"}) {
    if (recipe.is_given(key)) options.try_emplace(key, recipe.words(key));
  }
  for (const char* key : {"gpuid", "gpu_ranks"}) {
    if (!recipe.is_given(key) || recipe.is_given("device")) continue;
    const Words& cards = recipe.words(key);
    options.try_emplace("gpu", Words{cards.empty() ? "-1" : cards[0]});
  }
  if (const auto limit = parse_bytes(recipe.text_or("memory_limit", ""))) {
    trim_heap();
    const std::uint64_t left = *limit - std::min(*limit, private_bytes());
    options.try_emplace("memory_limit",
                        Words{fmt::format("{}MiB", std::max<std::uint64_t>(left / kMebibyte, 1))});
  }
}

auto original_corpora(const DataOptions& data, const Settings& recipe) {
  try {
    std::optional<GrowthLimit> limit;
    if (const auto room = room_within_limit(recipe)) limit.emplace(*room);
    return prepare_shards(data, ShardCheck::index).corpora;
  } catch (const std::bad_alloc&) {
    throw UsageError("reading the corpora does not fit in memory_limit; give it more memory");
  }
}

}  // namespace

void write_corpus_side(const Corpus& corpus, Side side, const Path& path) {
  AtomicFile file(path);
  for (std::size_t block = 0; block < corpus.stored.blocks(); ++block) {
    std::string text;
    for (const TextPair& pair : corpus.stored.read_block(block)) {
      std::string line(side == Side::source ? pair.source : pair.target);
      flatten_line(line);
      text += line + '\n';
    }
    file.write(text);
  }
  file.commit();
}

void add_corpus_options(const Settings& corpus, TranslationJob& job) {
  for (const char* key : {"src_lang", "tgt_lang"}) {
    if (corpus.has(key)) job.options.try_emplace(key, corpus.words(key));
  }
  const PipelineSettings own{.transforms = corpus.words_or_none("transforms")};
  for (const auto& [key, transform] :
       {std::pair("src_prefix", kPrefix), std::pair("src_suffix", kSuffix),
        std::pair("tgt_prefix", kPrefix)}) {
    const Tokens tags = split_tokens(corpus.text_or(key, ""));
    // The checkpoint of train_from may yet bring its own transforms.
    const bool is_idle = !own.uses(transform) && !corpus.has("train_from");
    if (is_idle || tags.empty() || job.options.contains(key)) continue;
    const PipelineSettings pipeline = pipeline_of(job);
    const auto is_known = [&](const std::string& tag) {
      return std::ranges::count(pipeline.tags, tag) > 0;
    };
    const bool is_instruction = std::string_view(key) == "src_prefix" && tags.size() > 1;
    if (std::ranges::all_of(tags, is_known) || (is_instruction && takes_instructions(pipeline))) {
      job.options[key] = corpus.words(key);
    } else {
      log::warning("{} was not trained with the {} '{}', and translates without it",
                   job.models[0].string(), key, join_tokens(tags));
    }
  }
  add_device_options(corpus, job.options);
}

std::optional<std::uint64_t> room_within_limit(const Settings& recipe) {
  const auto limit = parse_bytes(recipe.text_or("memory_limit", ""));
  if (!limit || (training_device_options(recipe).kind != DeviceKind::cpu &&
                 !gpu::find_cards().visible.empty()))
    return std::nullopt;
  return *limit - std::min(*limit, resident_bytes());
}

TranslationJob teacher_job(const DistillOptions& options, const Settings& corpus,
                           const Path& source) {
  TranslationJob job{.options = options.translation, .source = source};
  for (const Path& teacher : options.teachers)
    require_readable(job.models.emplace_back(resolve_model_path(teacher, "teacher")), "teacher");
  if (!job.options.contains("batch_type")) job.options.try_emplace("batch_size", Words{"256"});
  add_corpus_options(corpus, job);
  return job;
}

Recipe as_if_translated(const Recipe& recipe, const DistillOptions& options) {
  if (options.teachers.empty()) return recipe;
  const DataOptions data = original_data(recipe);
  ReplacedCorpora files;
  for (const CorpusOptions& corpus : data.corpora) {
    if (is_replaced(corpus, data)) files[corpus.name] = {"sources", "translations"};
  }
  return with_files(recipe, data, files);
}

Recipe with_teacher_translations(const Recipe& recipe, const DistillOptions& options,
                                 const std::function<bool()>& is_overdue) {
  if (options.teachers.empty()) return recipe;
  DataOptions data = original_data(recipe);
  static_cast<void>(teacher_job(options, recipe.settings, {}));  // It finds a missing teacher.
  if (recipe.settings.boolean("dry_run")) return without_teacher(recipe);
  const Path folder = with_suffix(data.save_data, ".teacher");
  data.save_data = folder / "original";
  require_writable_folder(data.save_data, "save_data");
  File turn = File::append(folder / "lock");
  turn.lock(/*wait=*/true);

  ReplacedCorpora files;
  for (const Corpus& corpus : original_corpora(data, recipe.settings)) {
    const std::string& name = corpus.options.name;
    if (!is_replaced(corpus.options, data)) continue;
    if (corpus.record.findings == kConversationFinding)
      throw UsageError(fmt::format("corpus {} has messages, which a teacher cannot take", name));
    // Files are named by their content, so one that exists is up to date.
    const Path stem =
        folder / fmt::format("{}.{:.8}", file_name_part(name), corpus.stored.digest());
    auto& [source, target] = files[name] = {with_suffix(stem, ".src"), with_suffix(stem, ".tgt")};
    const bool is_plain = corpus.options.input.format == &plain_format();
    if (!path_exists(source))
      write_corpus_side(corpus, is_plain ? Side::target : Side::source, source);
    if (corpus.options.is_validation()) {
      if (!path_exists(target)) write_corpus_side(corpus, Side::target, target);
      continue;
    }
    if (corpus.options.input.has_alignments())
      log::warning("The alignments of corpus {} have no effect: its targets are replaced", name);
    const Settings& own = std::ranges::find(recipe.corpora, name, &CorpusSettings::name)->settings;
    const Settings settings = recipe.settings.overridden_by(own);
    const TranslationJob job = teacher_job(options, settings, source);
    require_single_suffix(settings, job);
    target = with_suffix(stem, fmt::format(".{}.tgt", job.digest()));
    log::info("Corpus {}: the teacher's translations of {} lines {} {}", name,
              corpus.stored.pairs(), path_exists(target) ? "are in" : "go to", target.string());
    job.run_to_end(target, is_overdue);
  }
  return with_files(recipe, data, files);
}

}  // namespace onmt
