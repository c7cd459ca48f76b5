#include "data/options/option_kinds.h"
#include "onmt/train/validation_options.h"

namespace onmt {
namespace {

using namespace option_kinds;

std::vector<OptionSpec> average_options() {
  return {also_as("m", words("models", "Checkpoints of one model.")),
          also_as("o", path("output", "", "The file to write, which has no optimizer state.")),
          also_as("f", boolean("fp32", "false", "The weights are fp32 with or without it."))};
}

OptionSpec model_input() {
  return also_as("m", path("model", "", "As for onmt-translate."));
}

std::vector<OptionSpec> score_options() {
  return {path("hyp", "", "The translations, detokenized. Unset or -: standard input."),
          path("ref", "", "One reference for each of their lines."),
          bleu_tokenizer_option(),
          boolean("lowercase", "false", "Ignore case, in both metrics."),
          text("encoding", "Of both files, as for a corpus."),
          choice("on_invalid", "error", "error replace",
                 "For a line that is not valid text: stop, or read its bad bytes as U+FFFD.")};
}

std::vector<OptionSpec> release_options() {
  return {model_input(),
          also_as("o", path("output", "", "The file to write, or the folder for CTranslate2.")),
          choice("format", "safetensors", "safetensors pytorch ctranslate2",
                 "The first two names mean this toolkit's own format."),
          also_as("q", choice("quantization", "float32",
                              "float32 float16 bfloat16 int8 int8_float32 int8_float16 "
                              "int8_bfloat16 int16 fp32 fp16 bf16",
                              "How the weights are stored. int8 is for the matrices, and the type "
                              "after it for the rest. Only CTranslate2 has int16."))};
}

}  // namespace

OptionSpec bleu_tokenizer_option() {
  return choice("bleu_tokenizer", "13a", kNames<BleuTokenizer>,
                "sacreBLEU's: zh for Chinese, char for other text without spaces, none for "
                "tokenized text.");
}

std::vector<OptionGroup> convert_option_groups() {
  using enum Command;
  return {{"Averaging", {average}, average_options()},
          {"Releasing", {release}, release_options()},
          {"Inspecting", {info}, {model_input()}},
          {"Scoring", {score}, score_options()},
          {"Merging",
           {merge},
           {model_input(), base_model_option(),
            also_as("o", path("output", "", "The file to write."))}}};
}

}  // namespace onmt
