#include "onmt/inference/engine/required_text.h"

#include <algorithm>

namespace onmt {
namespace {

// The ids that the text adds to those of `before`. None if it changes those, or is partly unknown.
std::vector<TokenId> ids_after(const std::string& before, const std::string& text,
                               Pipeline& pipeline, const Vocabulary& target) {
  const Tokens lead = pipeline.apply_to_target_start(trim_spaces(before));
  const Tokens whole = pipeline.apply_to_target_start(before + text);
  const auto [in_lead, rest] = std::ranges::mismatch(lead, whole);
  if (in_lead != lead.end()) return {};
  std::vector<TokenId> ids = target.encode(Tokens(rest, whole.end()));
  if (std::ranges::count(ids, target.specials().unknown) > 0) return {};
  return ids;
}

}  // namespace

std::vector<Constraint> constraints_for(std::span<const RequiredText> required, Pipeline& pipeline,
                                        const Vocabulary& target) {
  std::vector<Constraint> constraints;
  for (const RequiredText& text : required) {
    Constraint constraint{.is_unique = text.is_unique, .is_ordered = text.is_ordered};
    for (const std::string& form : text.forms) {
      for (const char* before : {"a ", "a ("}) {
        std::vector<TokenId> ids = ids_after(before, form, pipeline, target);
        if (!ids.empty()) constraint.forms.push_back(std::move(ids));
      }
    }
    if (!constraint.forms.empty() && constraints.size() < kMostConstraints)
      constraints.push_back(std::move(constraint));
  }
  return constraints;
}

}  // namespace onmt
