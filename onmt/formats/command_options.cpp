#include "onmt/formats/command_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "onmt/model/tuning_options.h"
#include "onmt/options/recipe.h"

namespace onmt {
namespace {

OptionSpec model_row() {
  using namespace option_kinds;
  return also_as("m", path("model", "", "As for onmt-translate."));
}

std::vector<Path> scored_files(const Settings& settings, std::string_view key) {
  const Words& files = settings.words(key);
  if (files.empty() || std::ranges::count(files, "") > 0)
    throw UsageError(fmt::format("-{} needs a value: one path or more", key));
  return {files.begin(), files.end()};
}

Quantization quantization_named(std::string_view name) {
  if (name == "fp16") return {.others = FloatType::float16};
  if (name == "bf16") return {.others = FloatType::bfloat16};
  // In "int8" or "float16" one word is both parts, and value_named gives the other its default.
  const Tokens parts = split_tokens(replace_all(name, "_", " "));
  return {.matrices = value_named<IntegerType>(parts.front()),
          .others = value_named<FloatType>(parts.back())};
}

}  // namespace

std::vector<OptionSpec> average_rows() {
  using namespace option_kinds;
  return {
      also_as("m",
              words("models", "Checkpoints of one model; with last or best, a run's save_model.")),
      integer("last", "", kPositive, "Take this many of the run's newest checkpoints."),
      integer("best", "", kPositive,
              "Take this many of its checkpoints that validated best, by the run's own metric."),
      also_as("o", path("output", "", "The file to write, which has no optimizer state.")),
      also_as("f", boolean("fp32", "false", "The weights are fp32 with or without it."))};
}

std::vector<OptionSpec> score_rows() {
  using namespace option_kinds;
  return {words("hyp",
                "Files of detokenized translations, one for each system. Unset or -: standard "
                "input."),
          words("ref", "Files that each have one reference for each of those lines."),
          boolean("ter", "false", "Also give TER, which is slower."),
          boolean("confidence", "",
                  "Give 95% confidence intervals, and p-values against the first system, by "
                  "bootstrap resampling. Unset: true for several systems."),
          bleu_tokenizer_option(),
          boolean("lowercase", "false", "Ignore case, which TER always does."),
          text("encoding", "Of all files, as for a corpus."),
          choice("on_invalid", "error", "error replace",
                 "For a line that is not valid text: stop, or read its bad bytes as U+FFFD.")};
}

std::vector<OptionSpec> release_rows() {
  using namespace option_kinds;
  return {model_row(),
          also_as("o", path("output", "", "The file to write, or the folder for another toolkit.")),
          choice("format", "safetensors", "safetensors pytorch ctranslate2 huggingface",
                 "The first two names mean this toolkit's own format."),
          also_as("q", choice("quantization", "float32",
                              "float32 float16 bfloat16 int8 int8_float32 int8_float16 "
                              "int8_bfloat16 int16 fp32 fp16 bf16",
                              "How the weights are stored. int8 is for the matrices, and the type "
                              "after it for the rest. Only CTranslate2 has int16."))};
}

std::vector<OptionSpec> info_rows() {
  return {model_row()};
}

std::vector<OptionSpec> merge_rows() {
  using namespace option_kinds;
  return {model_row(), base_model_option(), also_as("o", path("output", "", "The file to write."))};
}

AverageOptions average_options(const Recipe& recipe) {
  const Words models = recipe.settings.words_or_none("models");
  if (models.empty()) throw UsageError("-models is missing; give a checkpoint");
  AverageOptions options{.models = {models.begin(), models.end()},
                         .output = output_path(recipe.settings),
                         .last = recipe.settings.count_or("last", 0),
                         .best = recipe.settings.count_or("best", 0)};
  if (options.last > 0 && options.best > 0) throw UsageError("give either last or best, not both");
  if (options.last + options.best > 0 && models.size() > 1)
    throw UsageError("last and best choose within one run; give its save_model as -models");
  return options;
}

ReleaseOptions release_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  ReleaseOptions options{.model = inspected_model(recipe),
                         .output = output_path(settings),
                         .quantization = quantization_named(settings.text("quantization"))};
  if (settings.text("format") == "ctranslate2") {
    options.format = ReleaseFormat::ctranslate2;
  } else if (settings.text("format") == "huggingface") {
    options.format = ReleaseFormat::huggingface;
    if (options.quantization.matrices != IntegerType::none)
      throw UsageError("quantization: Transformers takes float32, float16 or bfloat16");
  } else if (options.quantization.matrices == IntegerType::int16) {
    throw UsageError(
        "quantization: int16 needs -format ctranslate2; otherwise use float16 or int8");
  }
  return options;
}

MergeOptions merge_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  MergeOptions options{.adapter = inspected_model(recipe), .output = output_path(settings)};
  if (settings.has("base_model")) options.base_model = settings.text("base_model");
  return options;
}

Path output_path(const Settings& settings) {
  if (!settings.has("output")) throw UsageError("-output is missing; name the file to write");
  return settings.text("output");
}

Path inspected_model(const Recipe& recipe) {
  if (!recipe.settings.has("model")) throw UsageError("-model is missing; give a checkpoint");
  return recipe.settings.text("model");
}

ScoreOptions score_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  if (!settings.has("ref")) throw UsageError("-ref is missing; give the file of references");
  ScoreOptions options{.references = scored_files(settings, "ref"),
                       .tokenizer = value_named<BleuTokenizer>(settings.text("bleu_tokenizer")),
                       .lowercase = settings.boolean("lowercase"),
                       .format = text_format(settings),
                       .gives_ter = settings.boolean("ter")};
  if (settings.has("hyp")) options.hypotheses = scored_files(settings, "hyp");
  std::ranges::replace(options.hypotheses, Path("-"), Path(kStandardInputPath));
  options.resamples =
      settings.has("confidence") ? settings.boolean("confidence") : options.hypotheses.size() > 1;
  return options;
}

std::vector<OptionSpec> import_rows() {
  using namespace option_kinds;
  return {
      also_as("m", path("model", "",
                        "A Hugging Face folder or hf:OWNER/NAME, a .pt file of OpenNMT-py, a "
                        "folder of Eole, or a .npz file of Marian.")),
      also_as("o", path("output", "", "The checkpoint to write.")),
      path("src_subword_model", "",
           "For OpenNMT-py, Eole and Marian: the source's subword model, if it is not where "
           "training had it."),
      path("tgt_subword_model", "",
           "The same for the target. Unset: the source's, if training had one for both."),
      path("src_subword_vocab", "", "Likewise, the list that restricted the source's subwords."),
      path("tgt_subword_vocab", "", "The same for the target."),
      path("src_vocab", "", "For Marian: the source's vocabulary. Unset: the one in decoder.yml."),
      path("tgt_vocab", "", "The same for the target. Unset: src_vocab, if that is given."),
      list("transforms", "none sentencepiece bpe onmt_tokenize prefix suffix normalize",
           "For OpenNMT-py and Eole: the transforms that translation applies. Unset: those of "
           "training.")};
}

std::vector<OptionSpec> trim_rows() {
  using namespace option_kinds;
  return {model_row(),
          words("src", "Files of text like that which will be translated."),
          text("src_prefix", "A prefix that translation will be given, such as T5's instruction."),
          words("tgt", "Files of text like the translations."),
          text("encoding", "Of those files, as for a corpus."),
          choice("on_invalid", "error", "error replace",
                 "For a line that is not valid text: stop, or read its bad bytes as U+FFFD."),
          also_as("o", path("output", "", "The checkpoint to write."))};
}

TrimOptions trim_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  TrimOptions options{.model = inspected_model(recipe),
                      .output = output_path(settings),
                      .source_prefix = split_tokens(settings.text_or("src_prefix", "")),
                      .format = text_format(settings)};
  for (const Side side : kSides) {
    const Words files = settings.words_or_none(side_name(side));
    if (files.empty())
      throw UsageError(fmt::format("-{} is missing; give text of both languages", side_name(side)));
    options.texts[side].assign(files.begin(), files.end());
  }
  return options;
}

ImportOptions import_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  if (!settings.has("model")) throw UsageError("-model is missing; give a .pt file or a folder");
  ImportOptions options{.model = settings.text("model"), .output = output_path(settings)};
  ImportOverrides& overrides = options.overrides;
  for (const Side side : kSides) {
    overrides.subword_models[side] = settings.text_or(side_name(side) + "_subword_model", "");
    overrides.subword_vocabularies[side] = settings.text_or(side_name(side) + "_subword_vocab", "");
    overrides.vocabularies[side] = settings.text_or(side_name(side) + "_vocab", "");
  }
  if (settings.has("transforms")) {
    overrides.transforms = settings.words("transforms");
    std::erase(*overrides.transforms, "none");
  }
  return options;
}

}  // namespace onmt
