#pragma once

#include <fmt/format.h>

#include <sstream>

#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/commands.h"
#include "onmt/recipe/command_line.h"
#include "tests/support/checks.h"
#include "tests/support/logged.h"
#include "tests/support/models.h"

namespace onmt::test {

// The specials, then {stem}4, {stem}5 and so on.
inline Vocabulary numbered_vocabulary(std::string_view stem, SpecialIds specials = {}) {
  Tokens tokens(kSpecialTokens.begin(), kSpecialTokens.end());
  while (std::ssize(tokens) < kVocabularySize)
    tokens.push_back(fmt::format("{}{}", stem, tokens.size()));
  return Vocabulary(tokens, specials);
}

// A model of random weights.
struct SavedModel {
  explicit SavedModel(const ModelSpec& options = small_model_options())
      : description{.options = options,
                    .vocabularies = {numbered_vocabulary("w"), numbered_vocabulary("w")}},
        model(random_model(options)) {}

  [[nodiscard]] at::Tensor weights(std::string_view name) const {
    const auto& all = model->parameters().all();
    const auto found = std::ranges::find(all, name, &ops::Parameter::name);
    if (found == all.end()) throw std::out_of_range(std::string(name));
    return found->value;
  }

  // Saves it as the file "model" and runs onmt-model release on that. Returns the log.
  std::string release(std::string_view flags) const {  // NOLINT(modernize-use-nodiscard)
    write_tensor_file("model", describe_model(description, model->parameters()));
    std::ostringstream help;
    const auto recipe =
        parse_command_line(Command::release, split_tokens(fmt::format("-m model {}", flags)), help);
    return log_of([&] {
      if (recipe) write_release(release_options(*recipe));
    });
  }

  [[nodiscard]] std::string refusal(std::string_view flags) const {
    return error_of([&] { release(flags); });
  }

  ModelDescription description;
  std::unique_ptr<Model> model;
};

}  // namespace onmt::test
