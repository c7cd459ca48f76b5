#include "transforms/pipeline_settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "transforms/filters/filters.h"
#include "transforms/terms/dictionary.h"
#include "transforms/text/prompt.h"

namespace onmt {

bool PipelineSettings::uses(std::string_view transform) const {
  return std::ranges::find(transforms, transform) != transforms.end();
}

std::vector<const TransformDescriptor*> PipelineSettings::descriptors() const {
  std::vector<const TransformDescriptor*> found;
  for (const std::string& name : transforms) {
    if (const TransformDescriptor* each = find_transform(name)) found.push_back(each);
  }
  return found;
}

bool PipelineSettings::reads_option(std::string_view key) const {
  return std::ranges::any_of(descriptors(), [&](const TransformDescriptor* each) {
    return each->options.defaults.contains(key);
  });
}

bool PipelineSettings::is_random() const {
  return samples_subwords(Side::source) || samples_subwords(Side::target) ||
         std::ranges::count(descriptors(), TransformRole::noise, &TransformDescriptor::role) > 0;
}

const TransformDescriptor* PipelineSettings::find_tokenizer() const {
  for (const TransformDescriptor* each : descriptors()) {
    if (each->role == TransformRole::tokenizer) return each;
  }
  return nullptr;
}

TokenizerTraits PipelineSettings::tokenizer() const {
  const TransformDescriptor* found = find_tokenizer();
  return found == nullptr ? TokenizerTraits{} : found->tokenizer;
}

WordSplitter PipelineSettings::word_splitter(Side side) const {
  if (const auto make = tokenizer().word_splitter) return make(options, side);
  return [](std::string_view sentence, const auto& visit) { for_each_token(sentence, visit); };
}

std::string_view PipelineSettings::cutting_tokenizer(Side side) const {
  const TransformDescriptor* found = find_tokenizer();
  if (found == nullptr) return "";
  std::size_t words = 0;
  word_splitter(side)("a@@ b", [&](std::string_view) { ++words; });
  return subword_types[side] != SubwordType::none || words > 2 ? found->name : "";
}

Tokens PipelineSettings::affix(std::string_view transform, Side side) const {
  Tokens tokens;
  load_option(options, side_key(side, transform), tokens);
  return tokens;
}

Tokens PipelineSettings::affixes(Side side) const {
  Tokens tokens;
  for (const TransformDescriptor& each : transform_table()) {
    if (each.adds_tags()) append_tokens(join_tokens(affix(each.name, side)), tokens);
  }
  return tokens;
}

void PipelineSettings::take_tags_from(const PipelineSettings& other) {
  tags = other.tags;
  for_each_token(uses(kPrompt) ? kPromptKeys : "", [&](std::string_view key) {
    options.erase(std::string(key));
    if (const auto found = other.options.find(key); found != other.options.end())
      options.insert(*found);
  });
  for (const char* key : {"src_lang", "tgt_lang"}) {
    if (tokenizer().is_published && other.options.contains(key))
      options[key] = other.options.at(key);
  }
  for (const TransformDescriptor& each : transform_table()) {
    if (!each.adds_tags()) continue;
    for (const Side side : kSides) set_affix(each.name, side, other.affix(each.name, side));
  }
}

void PipelineSettings::load_dictionaries(Dictionaries& loaded) {
  for (const TransformDescriptor* each : descriptors()) {
    const std::string key(each->dictionary_key);
    if (key.empty()) continue;
    if (!loaded.contains(key)) {
      std::string path;
      load_option(options, key, path);
      if (path.empty()) throw UsageError(fmt::format("transforms: {} needs {}", each->name, key));
      require_readable(path, key);
      loaded[key] = std::make_shared<const TermDictionary>(path);
    }
    dictionaries[key] = loaded.at(key);
  }
}

std::vector<std::string> PipelineSettings::adapt_to_corpus(const CorpusSample& sample) {
  std::vector<std::string> notes;
  for (const TransformDescriptor& each : transform_table()) {
    if (each.adapt_to_corpus != nullptr && uses(each.name)) {
      notes.push_back(each.adapt_to_corpus(sample, options));
    }
  }
  std::erase(notes, "");
  return notes;
}

bool PipelineSettings::drops_all_it_truncates(Side side) const {
  const auto stages = descriptors();
  const auto filter = std::ranges::find(stages, kFilterTooLong, &TransformDescriptor::name);
  const auto adds_tokens = [](const TransformDescriptor* each) {
    return each->adds_tags() || each->role == TransformRole::tokenizer;
  };
  return filter != stages.end() && !uses(kPrompt) &&
         std::none_of(filter, stages.end(), adds_tokens) &&
         !fits_length_limit(options, side, truncation[side]);
}

PipelineSettings PipelineSettings::without(std::string_view transform) const {
  PipelineSettings rest = *this;
  std::erase(rest.transforms, transform);
  return rest;
}

PipelineSettings PipelineSettings::before_vocabulary() const {
  PipelineSettings rest = *this;
  for (const TransformDescriptor* each : descriptors()) {
    if (each->needs_vocabularies) std::erase(rest.transforms, each->name);
  }
  return rest;
}

PipelineSettings PipelineSettings::for_translation() const {
  PipelineSettings rest = *this;
  for (const TransformDescriptor* each : descriptors()) {
    if (each->training_only()) std::erase(rest.transforms, each->name);
  }
  for (const char* key : {"zero_out_prompt_loss", "response_patterns"}) rest.options.erase(key);
  rest.dictionaries.clear();
  rest.sampling = {};
  rest.truncation = {};
  return rest;
}

std::vector<TransformInstructions> PipelineSettings::instructions(
    const ExportedFiles& files) const {
  std::vector<TransformInstructions> steps;
  for (const TransformDescriptor* each : descriptors()) {
    if (!each->training_only()) steps.push_back(each->instructions(context(), files));
  }
  return steps;
}

}  // namespace onmt
