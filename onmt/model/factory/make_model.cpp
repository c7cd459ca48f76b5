#include "onmt/model/factory/make_model.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <vector>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "onmt/model/lora/lora.h"
#include "onmt/model/rnn/rnn.h"
#include "onmt/model/transformer/transformer.h"

namespace onmt {
namespace {

Tokens parts_of(std::string_view name) {
  Tokens parts(1);
  for (const char character : name) {
    if (character == '.') {
      parts.emplace_back();
    } else {
      parts.back() += character;
    }
  }
  return parts;
}

bool matches_part(const std::string& pattern, const std::string& part) {
  const std::size_t dash = pattern.find('-');
  const auto number = parse_number<std::size_t>(part);
  if (dash != std::string::npos && number) {
    const auto first = parse_number<std::size_t>(pattern.substr(0, dash));
    const auto last = parse_number<std::size_t>(pattern.substr(dash + 1));
    if (first && last) return *first <= *number && *number <= *last;
  }
  return ::fnmatch(pattern.c_str(), part.c_str(), 0) == 0;
}

// The names without their last parts, and with layers as ranges: "encoder.layers.0-5.feed_forward".
std::string summarize_names(const ParameterSet& parameters) {
  struct Group {
    std::string before, after, first, last;
  };
  std::vector<Group> groups;
  for (const ops::Parameter& parameter : parameters.all()) {
    Tokens parts = parts_of(parameter.name);
    parts.pop_back();
    const auto number = std::ranges::find_if(
        parts, [](const std::string& part) { return parse_number<std::size_t>(part).has_value(); });
    Group own{.before = fmt::to_string(fmt::join(parts.begin(), number, "."))};
    if (number != parts.end()) {
      own.first = own.last = *number;
      own.after = fmt::to_string(fmt::join(std::next(number), parts.end(), "."));
    }
    const auto known = std::ranges::find_if(groups, [&](const Group& group) {
      return group.before == own.before && group.after == own.after;
    });
    if (known == groups.end()) {
      groups.push_back(own);
    } else {
      known->last = own.last;
    }
  }
  Tokens shown;
  for (const auto& [before, after, first, last] : groups) {
    const std::string range = first == last ? first : fmt::format("{}-{}", first, last);
    shown.push_back(first.empty() ? before : fmt::format("{}.{}.{}", before, range, after));
  }
  return fmt::to_string(fmt::join(shown, ", "));
}

void require_matches(std::string_view key, const Tokens& patterns, const ParameterSet& parameters) {
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const auto& each) { return matches_pattern(pattern, each.name); };
    if (std::ranges::any_of(parameters.all(), matches)) continue;
    throw UsageError(fmt::format("{}: '{:.80}' matches no parameter. This model has {}", key,
                                 pattern, summarize_names(parameters)));
  }
}

bool is_chosen(const Model& model, const ops::Parameter& parameter, const TuningOptions& tuning) {
  for (const Side side : kSides) {
    const bool is_table = &parameter == &model.embeddings(side);
    if (is_table ? tuning.frozen_embeddings[side]
                 : tuning.frozen_stacks[side] && parameter.name.starts_with(stack_name(side)))
      return false;
  }
  const auto matches = [&](const auto& pattern) {
    return matches_pattern(pattern, parameter.name);
  };
  return std::ranges::none_of(tuning.freeze, matches) &&
         (tuning.train_only.empty() || std::ranges::any_of(tuning.train_only, matches));
}

}  // namespace

std::unique_ptr<Model> make_model(const ModelSpec& spec, BothSides<TokenId> vocabulary_sizes,
                                  at::ScalarType compute_type, at::Device device) {
  if (spec.rnn) return make_rnn(spec, *spec.rnn, vocabulary_sizes, compute_type, device);
  return make_transformer(spec, vocabulary_sizes, compute_type, device);
}

std::uint64_t pass_bytes(const PassMemory& pass, const MicroBatchShape& shape, PassKind kind) {
  MicroBatchShape run = shape;
  if (pass.has_twins && kind != PassKind::scoring) {
    run.source_rows *= 2;
    run.target_rows *= 2;
    run.pairs *= 2;
  }
  if (pass.model.rnn) return rnn_pass_bytes(pass, *pass.model.rnn, run, kind);
  return transformer_pass_bytes(pass, run, kind);
}

void make_trainable(Model& model, const TuningOptions& tuning) {
  require_matches("freeze", tuning.freeze, model.parameters());
  require_matches("train_only", tuning.train_only, model.parameters());
  std::vector<const ops::Parameter*> chosen;
  for (const ops::Parameter& parameter : model.parameters().all()) {
    if (is_chosen(model, parameter, tuning)) chosen.push_back(&parameter);
  }
  if (tuning.lora) add_adapters(model, chosen, *tuning.lora);
  if (tuning.int8_share > 0) model.parameters().expect_rounding();
  constexpr std::array kFrozenTypes{at::kFloat, at::kBFloat16, at::kHalf, at::kChar};
  model.choose_trained(
      [&](const ops::Parameter& parameter) {
        return tuning.lora ? parameter.is_of_adapter() : std::ranges::count(chosen, &parameter) > 0;
      },
      kFrozenTypes.at(static_cast<std::size_t>(tuning.frozen_precision)));
}

bool matches_pattern(std::string_view pattern, std::string_view name) {
  const Tokens parts = parts_of(name);
  // reached[n]: whether the pattern's parts so far match the name's first n parts.
  std::vector<bool> reached(parts.size() + 1);
  reached[0] = true;
  for (const std::string& wanted : parts_of(pattern)) {
    std::vector<bool> next(reached.size());
    next[0] = wanted == "**" && reached[0];
    for (std::size_t count = 1; count <= parts.size(); ++count) {
      next[count] = wanted == "**" ? reached[count] || next[count - 1]
                                   : reached[count - 1] && matches_part(wanted, parts[count - 1]);
    }
    reached = std::move(next);
  }
  return std::ranges::count(reached, true) > 0;
}

}  // namespace onmt
