#include "onmt/recipe/option_table.h"

#include <algorithm>

#include "onmt/distill/distill_options.h"
#include "onmt/formats/command_options.h"
#include "onmt/formats/import/import_options.h"
#include "onmt/inference/jobs/translate_options.h"
#include "onmt/model/spec_options.h"
#include "onmt/model/tuning_options.h"
#include "onmt/preprocess/options/data_options.h"
#include "onmt/recipe/presets.h"
#include "onmt/runtime/device_options.h"
#include "onmt/serve/options/serve_options.h"
#include "onmt/train/options/train_options.h"
#include "transforms/pipeline_options.h"

namespace onmt {
namespace {

constexpr std::string_view kSmallRecipe = R"(data:
  corpus: {path_src: train.en, path_tgt: train.de}
  valid: {path_src: valid.en, path_tgt: valid.de}
transforms: [tokenize]
preset: transformer-tiny
save_data: run/data
save_model: run/model)";

std::vector<OptionSpec> general_rows() {
  using namespace option_kinds;
  return {
      also_as("c", path("config", "",
                        "The YAML recipe. Flags override its keys. Only valid as a flag.")),
      path("save_config", "",
           "Write all that the flags and the recipe set to this file, as one recipe, and then "
           "stop. Only valid as a flag."),
      path("log_file", "", "Append the log to this file as well."),
      boolean(
          "ignore_unknown_keys", "false",
          "Warn of a recipe's unknown keys and go on, as OpenNMT-py goes on, instead of stopping."),
  };
}

// The rows, with others inserted after the one of that name.
std::vector<OptionSpec> with_rows(std::vector<OptionSpec> rows, std::string_view after,
                                  const std::vector<OptionSpec>& others) {
  const auto found = std::ranges::find(rows, after, &OptionSpec::name);
  rows.insert(found == rows.end() ? found : found + 1, others.begin(), others.end());
  return rows;
}

}  // namespace

std::span<const CommandText> command_texts() {
  static const std::vector<CommandText> texts{
      {.command = Command::preprocess,
       .name = "onmt-preprocess",
       .opennmt_name = "onmt_build_vocab",
       .summary = "Turns parallel text into shards and a vocabulary.",
       .usage = "-config RECIPE [OPTIONS]",
       .recipe = kSmallRecipe,
       .examples =
           {{"Prepare the corpora of the recipe.", "onmt-preprocess -config recipe.yaml"},
            {"Also print some pairs as the model will see them.",
             "onmt-preprocess -config recipe.yaml -dump_samples"},
            {"Without a recipe, for text that is already tokenized.",
             "onmt-preprocess -train_src train.en -train_tgt train.de -save_data run/data"}},
       .common_options = "config save_data transforms learn_subwords_size share_vocab valid_split "
                         "dedupe encoding on_invalid dump_samples overwrite num_threads"},
      {.command = Command::train,
       .name = "onmt-train",
       .opennmt_name = "onmt_train",
       .summary = "Trains a translation model, or continues its training.",
       .usage = "-config RECIPE [OPTIONS]",
       .recipe = kSmallRecipe,
       .examples =
           {{"Report the memory, time and disk space that the run needs.",
             "onmt-train -config recipe.yaml -dry_run"},
            {"Train the best model that two hours allow.",
             "onmt-train -config recipe.yaml -preset auto -time_budget 2h"},
            {"Train for an hour. The same command again continues the run.",
             "onmt-train -config recipe.yaml -max_time 1h -memory_limit 2GiB"},
            {"Distil a model into a small and fast one.",
             "onmt-train -config recipe.yaml -preset student -teacher big/model"},
            {"Adapt a trained model to the corpora of the recipe.",
             "onmt-train -config recipe.yaml -preset finetune -train_from base.safetensors"}},
       .common_options =
           "config preset time_budget save_model train_from dry_run train_steps max_time "
           "batch_size learning_rate valid_steps valid_metrics early_stopping "
           "device model_dtype memory_limit"},
      {.command = Command::translate,
       .name = "onmt-translate",
       .opennmt_name = "onmt_translate",
       .summary = "Translates text, one line out for each line in.",
       .usage = "-model CHECKPOINT [OPTIONS]",
       .examples = {{"Translate with the best checkpoint of a run, or else its newest.",
                     "onmt-translate -model run/model < test.en > test.de"},
                    {"Translate faster, with int8 on a CPU and greedy search.",
                     "onmt-translate -model run/model -precision auto -beam_size 1 < test.en"},
                    {"Translate a large file. The same command again continues after a break.",
                     "onmt-translate -model run/model -src mono.en.gz -output mono.de -resume"}},
       .common_options =
           "model src output resume split_sentences beam_size n_best max_length with_score format "
           "precision device threads batch_size memory_limit"},
      {.command = Command::serve,
       .name = "onmt-serve",
       .opennmt_name = "onmt_server",
       .summary = "Serves models by the APIs of LibreTranslate, DeepL and OpenNMT-py.",
       .usage = "-model CHECKPOINT [OPTIONS]",
       .examples = {{"Serve one model, with a page at http://127.0.0.1:5000/.",
                     "onmt-serve -model run/model -src_lang en -tgt_lang de"},
                    {"Serve the models of a file.",
                     "onmt-serve -config server.yaml -memory_limit 4GiB"}},
       .common_options =
           "model config src_lang tgt_lang ip port precision threads workers memory_limit"},
      {.command = Command::average,
       .name = "onmt-model average",
       .opennmt_name = "onmt_average_models",
       .summary = "Writes the mean of several checkpoints' weights.",
       .usage = "-models CHECKPOINT... -output FILE",
       .examples = {{"Average the last five checkpoints of a run.",
                     "onmt-model average -models run/model -last 5 -output average.safetensors"},
                    {"Average the checkpoints that you name.",
                     "onmt-model average -models run/model_step_*.safetensors -output "
                     "average.safetensors"}}},
      {.command = Command::release,
       .name = "onmt-model release",
       .opennmt_name = "onmt_release_model",
       .summary = "Writes a checkpoint without what only training needs.",
       .usage = "-model CHECKPOINT -output FILE [OPTIONS]",
       .examples = {{"Write a small file for onmt-translate.",
                     "onmt-model release -model run/model -output model.safetensors -quantization "
                     "int8"},
                    {"Write a folder for CTranslate2.",
                     "onmt-model release -model run/model -output model-ct2 -format ctranslate2"}}},
      {.command = Command::info,
       .name = "onmt-model info",
       .summary = "Prints what a checkpoint holds, as JSON.",
       .usage = "-model CHECKPOINT",
       .examples = {{"Describe the best checkpoint of a run, or else its newest.",
                     "onmt-model info -model run/model"}}},
      {.command = Command::score,
       .name = "onmt-model score",
       .summary = "Prints the BLEU, chrF and TER of translations as JSON, and compares systems.",
       .usage = "-ref FILE... [-hyp FILE...] [OPTIONS]",
       .examples = {{"Score a file of translations.",
                     "onmt-model score -hyp output.de -ref test.de"},
                    {"Test whether a new system differs from an old one, with two references.",
                     "onmt-model score -hyp old.de new.de -ref test.A.de test.B.de -ter"},
                    {"Score Chinese translations from standard input.",
                     "onmt-model score -ref test.zh -bleu_tokenizer zh < output.zh"}}},
      {.command = Command::merge,
       .name = "onmt-model merge",
       .summary = "Adds a LoRA adapter into its base, as one whole model.",
       .usage = "-model ADAPTER -output FILE [OPTIONS]",
       .examples = {{"Merge the adapter of a run with the model that it was trained on.",
                     "onmt-model merge -model medical/model -output medical.safetensors"}}},
      {.command = Command::import,
       .name = "onmt-model import",
       .summary = "Converts another toolkit's model into a checkpoint.",
       .usage = "-model FILE_OR_FOLDER -output FILE [OPTIONS]",
       .examples = {{"Import a published model from the Hugging Face hub.",
                     "onmt-model import -model hf:google-t5/t5-small -output t5.safetensors"},
                    {"Import a checkpoint of OpenNMT-py.",
                     "onmt-model import -model model_step_50000.pt -output model.safetensors"}}},
      {.command = Command::trim,
       .name = "onmt-model trim",
       .summary = "Keeps only the vocabulary that some text needs.",
       .usage = "-model CHECKPOINT -src FILE... -tgt FILE... -output FILE",
       .examples = {{"Cut a multilingual model down to English and German.",
                     "onmt-model trim -model nllb.safetensors -src train.en -tgt train.de -output "
                     "en-de.safetensors"}}},
      {.command = Command::shortlist,
       .name = "onmt-model shortlist",
       .summary = "Adds a lexical shortlist, with which the CPU translates faster.",
       .usage = "-model CHECKPOINT -src FILE... [-tgt FILE...] -output FILE [OPTIONS]",
       .examples = {{"Learn it from a parallel corpus.",
                     "onmt-model shortlist -model run/model -src train.en -tgt train.de -output "
                     "listed.safetensors"},
                    {"Learn it from the model's own translations.",
                     "onmt-model shortlist -model run/model -src mono.en -output "
                     "listed.safetensors"}}}};
  return texts;
}

const CommandText& command_text(Command command) {
  return *std::ranges::find(command_texts(), command, &CommandText::command);
}

std::span<const OptionGroup> option_groups() {
  using enum Command;
  static const std::vector<OptionGroup> groups{
      {"General", {preprocess, train, translate}, general_rows()},
      {"Data", {preprocess, train}, with_rows(data_rows(), "overwrite", {preset_option()})},
      {"Flag-style input", {preprocess}, flag_style_rows()},
      {"Flag-style corpora", {train}, prefix_rows()},
      {"Looking at the data", {preprocess}, inspection_rows()},
      {"Transforms", {preprocess, train}, transform_rows()},
      {"Subwords", {preprocess, train}, subword_rows()},
      {"Vocabulary", {preprocess, train}, vocabulary_rows()},
      {"Model", {train}, model_rows()},
      {"Transformer", {train}, transformer_rows()},
      {"RNN", {train}, rnn_rows()},
      {"Starting weights", {train}, with_rows(init_rows(), "param_init_glorot", embedding_rows())},
      {"What trains", {train}, tuning_rows()},
      {"Batches", {train}, batch_rows()},
      {"Learning", {train}, learning_rows()},
      {"Run", {train}, run_rows()},
      {"Validation", {train}, validation_rows()},
      {"Students", {train}, distill_rows()},
      {"Translation", {translate}, translation_rows()},
      {"Search", {translate}, translation_search_rows()},
      {"Translation output", {translate}, translation_output_rows()},
      {"Documents", {translate}, segment_rows()},
      {"Serving", {serve}, serve_rows()},
      {"Device", {train, translate}, device_rows()},
      {"Ranks", {train}, rank_rows()},
      {"Averaging", {average}, average_rows()},
      {"Releasing", {release}, release_rows()},
      {"Inspecting", {info}, info_rows()},
      {"Scoring", {score}, score_rows()},
      {"Merging", {merge}, merge_rows()},
      {"Importing", {import}, import_rows()},
      {"Trimming", {trim}, trim_rows()},
      {"Shortlists", {shortlist}, shortlist_rows()}};
  return groups;
}

}  // namespace onmt
