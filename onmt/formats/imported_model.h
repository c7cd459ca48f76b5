#pragma once

#include <functional>
#include <memory>
#include <string>

#include "onmt/formats/checkpoint/model_file.h"

namespace onmt {

struct ImportedModel {
  ModelDescription description;
  std::unique_ptr<Model> model;
  std::vector<Path> inputs;  // The files that it was read from.
};

// `value_of` gives the parameter of that name and shape. Memory is taken only for what it has
// given, whatever sizes the description claims.
using ValueOf = std::function<at::Tensor(const std::string& name, at::IntArrayRef shape)>;
std::unique_ptr<Model> filled_model(const ModelDescription& description, const ValueOf& value_of);

// A parameter's name, such as decoder.layers.3.feed_forward.inner.bias, in its parts.
struct ParameterName {
  explicit ParameterName(const std::string& name);

  std::string stack;  // Empty for a shared table and for the generator.
  std::string layer;  // Its number; empty outside the layers.
  std::string part;   // feed_forward.inner
  std::string kind;   // weight or bias
};

// The id of a token, or `otherwise`.
TokenId find_token(const Tokens& tokens, std::string_view token, TokenId otherwise = -1);

}  // namespace onmt
