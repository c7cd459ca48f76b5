#include "onmt/formats/opennmt/subwords.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/subwords.h"

namespace onmt {
namespace {

Path find_file(const Path& stored, const Path& checkpoint, const std::string& key) {
  const Path beside = std::filesystem::absolute(folder_of(checkpoint)).lexically_normal();
  std::vector<Path> places{stored};
  for (Path folder = beside; folder.has_relative_path(); folder = folder.parent_path())
    places.push_back(folder / stored);
  places.push_back(beside / stored.filename());
  for (const Path& place : places) {
    if (std::error_code missing; is_regular_file(place, missing)) return place;
  }
  throw UsageError(
      fmt::format("{} was trained with {} '{:.200}', which is neither there nor beside it; give "
                  "the file with -{}",
                  checkpoint.string(), key, stored.string(), key));
}

BothSides<Path> find_files(const BothSides<SubwordFile>& trained, Path SubwordFile::* field,
                           const BothSides<Path>& given, const Path& checkpoint) {
  const bool is_model = field == &SubwordFile::model;
  BothSides<Path> found;
  for (const Side side : kSides) {
    const std::string key = side_name(side) + (is_model ? "_subword_model" : "_subword_vocab");
    const Path& stored = trained[side].*field;
    if (is_model ? trained[side].type == SubwordType::none : stored.empty()) {
      if (given[side].empty()) continue;
      throw UsageError(fmt::format("{}: no transform of {} uses one; remove it, or see -transforms",
                                   key, checkpoint.string()));
    }
    if (!given[side].empty()) {
      found[side] = given[side];
    } else if (!found.source.empty() && stored == trained.source.*field) {
      found[side] = found.source;
    } else {
      found[side] = find_file(stored, checkpoint, key);
    }
  }
  return found;
}

}  // namespace

BothSides<SharedSubwordModel> find_subword_models(const BothSides<SubwordFile>& trained,
                                                  const ImportOverrides& overrides,
                                                  const Path& checkpoint,
                                                  std::vector<Path>& inputs) {
  const auto models =
      find_files(trained, &SubwordFile::model, overrides.subword_models, checkpoint);
  const auto lists =
      find_files(trained, &SubwordFile::restriction, overrides.subword_vocabularies, checkpoint);
  SubwordOptions subwords{.files = trained};
  for (const Side side : kSides) {
    subwords.files[side].model = models[side];
    subwords.files[side].restriction = lists[side];
    inputs.insert(inputs.end(), {models[side], lists[side]});
  }
  auto loaded = load_subword_models({.subwords = subwords});
  if (loaded.target && models.target != models.source)
    log::info("Using the subword model {} for the target", models.target.string());
  return loaded;
}

void warn_of_other_subwords(const ModelDescription& description) {
  // The Tokenizer spells pieces in other ways.
  if (description.pipeline.uses(kOnmtTokenize)) return;
  for (const Side side : kSides) {
    const SharedSubwordModel& model = description.pipeline.subword_models[side];
    if (!model) continue;
    const Vocabulary& vocabulary = description.vocabularies[side];
    const Tokens pieces = model->pieces();
    const auto known = std::ssize(pieces) -
                       std::ranges::count(vocabulary.encode(pieces), vocabulary.specials().unknown);
    if (2 * known >= std::min<std::int64_t>(std::ssize(pieces), vocabulary.size())) continue;
    log::warning(
        "The vocabulary has only {0} of the {1} pieces of the {2} subword model; if training had "
        "another, give that with -{2}_subword_model",
        known, pieces.size(), side_name(side));
  }
}

}  // namespace onmt
