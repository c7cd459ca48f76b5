#include "onmt/formats/import/import_options.h"

#include "data/base/errors.h"
#include "data/options/option.h"
#include "onmt/options/recipe.h"

namespace onmt {

std::vector<OptionSpec> import_rows() {
  using namespace option_kinds;
  return {
      also_as("m", path("model", "",
                        "A .pt file of OpenNMT-py 3, or the Hugging Face folder of an OPUS-MT "
                        "model.")),
      also_as("o", path("output", "", "The checkpoint to write.")),
      path("src_subword_model", "",
           "For OpenNMT-py: the source's subword model, if it is not where training had it."),
      path("tgt_subword_model", "",
           "The same for the target. Unset: the source's, if training had one for both."),
      path("src_subword_vocab", "", "Likewise, the list that restricted the source's subwords."),
      path("tgt_subword_vocab", "", "The same for the target."),
      list("transforms", "none sentencepiece bpe onmt_tokenize prefix suffix normalize",
           "For OpenNMT-py: the transforms that translation applies. Unset: those of training.")};
}

ImportOptions import_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  if (!settings.has("model")) throw UsageError("-model is missing; give a .pt file or a folder");
  if (!settings.has("output")) throw UsageError("-output is missing; name the file to write");
  ImportOptions options{.model = settings.text("model"), .output = settings.text("output")};
  ImportOverrides& overrides = options.overrides;
  for (const Side side : kSides) {
    overrides.subword_models[side] = settings.text_or(side_name(side) + "_subword_model", "");
    overrides.subword_vocabularies[side] = settings.text_or(side_name(side) + "_subword_vocab", "");
  }
  if (settings.has("transforms")) {
    overrides.transforms = settings.words("transforms");
    std::erase(*overrides.transforms, "none");
  }
  return options;
}

}  // namespace onmt
