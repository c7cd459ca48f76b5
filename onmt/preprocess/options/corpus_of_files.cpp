#include "onmt/preprocess/options/corpus_of_files.h"

#include "data/base/paths.h"
#include "onmt/options/common_options.h"
#include "onmt/preprocess/options/transform_options.h"

namespace onmt {
namespace {

OnEmpty on_empty(const Settings& settings) {
  const std::string& level = settings.text("skip_empty_level");
  if (level == "silent") return OnEmpty::silent;
  return level == "error" ? OnEmpty::error : OnEmpty::warning;
}

}  // namespace

CorpusOptions corpus_of_files(std::string_view name, const Words& paths, const Settings& settings) {
  CorpusOptions corpus{.name = std::string(name),
                       .input = {.text = text_format(settings)},
                       .removes_duplicates = name != kValidCorpus && settings.boolean("dedupe"),
                       .on_empty = on_empty(settings),
                       .pipeline = pipeline_settings(settings)};
  for (const std::string& path : paths) {
    corpus.input.files.emplace_back(path == "-" ? kStandardInputPath : path);
  }
  return corpus;
}

}  // namespace onmt
