#include "onmt/recipe/save_config.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/model/size_options.h"

namespace onmt {
namespace {

void emit(const Settings& settings, YAML::Emitter& text) {
  for (const auto& [name, words] : settings.all()) {
    if (!settings.is_given(name) || name == "config" || name == "save_config") continue;
    if (words.size() == 1) {
      text << name << words[0];
    } else {
      text << name << YAML::Flow << words;
    }
  }
}

}  // namespace

void save_config(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  const Path path = settings.text("save_config");
  std::error_code missing;
  if (std::filesystem::equivalent(path, settings.text_or("config", ""), missing))
    throw UsageError("save_config names the recipe itself, which would be lost; name another file");
  YAML::Emitter text;
  text << YAML::BeginMap;
  if (!recipe.corpora.empty() && !settings.has("data")) {
    text << "data" << YAML::BeginMap;
    for (const CorpusSettings& corpus : recipe.corpora) {
      text << corpus.name << YAML::BeginMap;
      emit(corpus.settings, text);
      text << YAML::EndMap;
    }
    text << YAML::EndMap;
  }
  emit(with_sizes_by_side(settings), text);
  text << YAML::EndMap << YAML::Newline;
  if (!path_exists(path)) require_writable_folder(path, "save_config");
  try {
    File::create(path).write(text.c_str());
  } catch (const IoError& error) {
    throw UsageError(fmt::format("save_config: {}", error.what()));
  }
  log::info("Wrote {}; nothing else was done", path.string());
}

}  // namespace onmt
