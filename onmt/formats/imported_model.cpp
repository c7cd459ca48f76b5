#include "onmt/formats/imported_model.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

namespace onmt {

std::unique_ptr<Model> filled_model(const ModelDescription& description, const ValueOf& value_of) {
  const auto shapes = description.make_model(at::kFloat, at::kMeta);
  std::deque<at::Tensor> values;
  for (const ops::Parameter& parameter : shapes->parameters().all())
    values.push_back(value_of(parameter.name, parameter.value.sizes()));
  auto model = description.make_model(at::kFloat);
  for (const ops::Parameter& parameter : model->parameters().all()) {
    parameter.value.copy_(values.front());
    values.pop_front();
  }
  return model;
}

ParameterName::ParameterName(const std::string& name) {
  const Tokens words = split_tokens(replace_all(name, ".", " "));
  auto first = words.begin();
  if (*first == "encoder" || *first == "decoder") stack = *first++;
  if (*first == "layers") {
    layer = first[1];
    first += 2;
  }
  part = fmt::to_string(fmt::join(first, words.end() - 1, "."));
  kind = words.back();
}

TokenId find_token(const Tokens& tokens, std::string_view token, TokenId otherwise) {
  const auto found = std::ranges::find(tokens, token);
  return found == tokens.end() ? otherwise : static_cast<TokenId>(found - tokens.begin());
}

}  // namespace onmt
