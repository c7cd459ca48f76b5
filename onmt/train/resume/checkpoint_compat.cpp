#include "onmt/train/resume/checkpoint_compat.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "onmt/model/options_json.h"

namespace onmt {
namespace {

std::map<std::string, std::vector<std::int64_t>> shapes_of(const ModelSpec& options) {
  const Vocabulary any(Tokens(kSpecialTokens.begin(), kSpecialTokens.end()));
  const auto model = ModelDescription{.options = options, .vocabularies = {any, any}}.make_model(
      at::kFloat, at::kMeta);
  std::map<std::string, std::vector<std::int64_t>> shapes;
  for (const ops::Parameter& parameter : model->parameters().all())
    shapes[parameter.name] = parameter.value.sizes().vec();
  return shapes;
}

}  // namespace

std::vector<std::string> shape_conflicts(const ModelSpec& stored, const ModelSpec& wanted) {
  if (stored == wanted) return {};
  const auto shapes = shapes_of(stored);
  if (shapes_of(wanted) == shapes) return {};
  const Json before = options_to_json(stored);
  const Json now = options_to_json(wanted);
  std::vector<std::string> differences;
  std::vector<std::string> culprits;
  for (const auto& [key, value] : now.items()) {
    if (!before.contains(key) || before.at(key) == value) continue;
    differences.push_back(fmt::format("{} is {}, and {} in the checkpoint", key, value.dump(),
                                      before.at(key).dump()));
    // The stored options with this one changed, and any further keys that it calls for.
    Json changed = now;
    changed.update(before);
    changed[key] = value;
    const ModelSpec alone = options_from_json(changed);
    if (!alone.contradiction().empty() || shapes_of(alone) != shapes)
      culprits.push_back(differences.back());
  }
  return culprits.empty() ? differences : culprits;
}

bool lacks_subwords(const ModelDescription& stored, const DataOptions& data) {
  return std::ranges::any_of(kSides, [&](Side side) {
    const SubwordType type = data.subwords ? data.subwords->files[side].type : SubwordType::none;
    const SharedSubwordModel& model = stored.pipeline.subword_models[side];
    return type != SubwordType::none && (!model || model->type() != type);
  });
}

}  // namespace onmt
