#include "onmt/recipe/train_from/recipe_merger.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace onmt {
namespace {

const OptionSpec& option_named(std::string_view key) {
  const OptionSpec* option = find_option(Command::train, key);
  if (option == nullptr) throw std::logic_error(fmt::format("there is no option {}", key));
  return *option;
}

}  // namespace

bool RecipeMerger::states(std::string_view key) const {
  return recipe.settings.has(key) && recipe.settings.origin(key) > Origin::fallback;
}

bool RecipeMerger::differs(std::string_view key, const Words& words) const {
  const bool is_boolean = option_named(key).type == ValueType::boolean;
  const auto mean_the_same = [&](const std::string& left, const std::string& right) {
    if (is_boolean) return parse_boolean(left) == parse_boolean(right);
    return left == right || (parse_real(left) && parse_real(left) == parse_real(right));
  };
  return !std::ranges::equal(recipe.settings.words(key), words, mean_the_same);
}

std::string RecipeMerger::difference(std::string_view name, std::string_view key,
                             const Words& words) const {
  return fmt::format("{} is {}, and {} in the checkpoint", name,
                     join_tokens(recipe.settings.words(key)), join_tokens(words));
}

void RecipeMerger::set(std::string_view key, Words words, Origin origin) {
  recipe.settings.erase(key);
  recipe.settings.set(option_named(key), std::move(words), origin, checkpoint.name);
}

void RecipeMerger::take_unstated(std::string_view keys) {
  for (const std::string& key : split_tokens(keys)) {
    const auto found = checkpoint.options.find(key);
    if (found == checkpoint.options.end()) continue;
    const Words& words = found->second;
    if (states(key)) {
      if (differs(key, words)) replaced.push_back(difference(key, key, words));
      continue;
    }
    if (recipe.settings.has(key) && !differs(key, words)) continue;
    taken.push_back(fmt::format("{} {}", key, join_tokens(words)));
    set(key, words);
  }
}

}  // namespace onmt
