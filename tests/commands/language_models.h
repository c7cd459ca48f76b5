#pragma once

#include "data/base/sides.h"
#include "tests/commands/published_models.h"

namespace onmt::test {

// A scratch copy of a tiny language model of each class, with what Transformers says of it;
// scripts/check-language-models writes both. recipe.yaml fine-tunes one on `in` and `answers`.
struct LanguageModels : ScratchFolder {
  LanguageModels() {
    std::filesystem::copy(source_dir() / "tests/fixtures/language-models", ".",
                          std::filesystem::copy_options::recursive);
    use("qwen2");
    write_file("recipe.yaml", R"(data:
  a: {path_src: in, path_tgt: answers}
train_from: qwen2
preset: finetune
early_stopping: 0
save_model: run/model
train_steps: 4
report_every: 1
model_dtype: fp32
threads: 1
seed: 1
)");
  }

  // Writes the sources and targets of that model's cases, and returns the cases.
  static Json use(const std::string& model) {
    Json cases = parse_json(read_file(model + "/expected.json"))["cases"];
    BothSides<std::string> lines;
    for (const Json& each : cases) {
      lines.source += each["source"].get<std::string>() + '\n';
      lines.target += each["target"].get<std::string>() + '\n';
    }
    write_file("in", lines.source);
    write_file("answers", lines.target);
    return cases;
  }
};

}  // namespace onmt::test
