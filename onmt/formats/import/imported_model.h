#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/import/import_options.h"
#include "onmt/formats/torch/stored_tensor.h"

// What every importer returns, and the helpers that they share.
namespace onmt {

struct ImportedModel {
  ModelDescription description;
  std::unique_ptr<Model> model;
  std::vector<Path> inputs;  // The files that it was read from.
};

// Another toolkit's tensors, each of which must be accounted for. What does not fit is a DataError.
// An importer owns it, on one thread.
class ForeignWeights {
 public:
  // `origin` names them in messages. They come from files of that many bytes.
  ForeignWeights(StoredTensors tensors, std::string origin, std::uint64_t file_bytes);

  [[nodiscard]] bool has(std::string_view name) const { return tensors_.contains(name); }
  [[nodiscard]] Tokens names() const;

  // Reads a tensor as fp32 and counts it as taken. Its shape is checked first, and its values must
  // be finite.
  at::Tensor take(const std::string& name, at::IntArrayRef shape);
  // Takes tensors of equal shape, and stacks them by rows into one of the given shape.
  at::Tensor take_stacked(const Tokens& names, at::IntArrayRef shape);
  // Takes one tensor that is stored under any of these names, and is the same under all.
  at::Tensor take_tied(const Tokens& names, at::IntArrayRef shape);
  // A table [positions, ..., width], if it is stored, must be the one that the model computes.
  void take_positions(const std::string& name, std::int64_t width, SinusoidOrder order);

  // A tensor's first dimension. The file is large enough for it, so it is safe to allocate by.
  [[nodiscard]] std::int64_t rows_of(const std::string& name) const;
  void require_all_taken() const;

 private:
  [[nodiscard]] const StoredTensor& find(const std::string& name) const;
  [[noreturn]] void refuse(std::string_view finding) const;

  StoredTensors tensors_;
  std::string origin_;
  std::uint64_t file_bytes_;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t elements_taken_ = 0;
  std::set<std::string> taken_;
};

using ValueOf = std::function<at::Tensor(const std::string& name, at::IntArrayRef shape)>;

// Makes the model, and asks `value_of` for each parameter by our name and shape. Memory is taken
// only for what that has returned, whatever sizes a damaged description claims.
std::unique_ptr<Model> filled_model(const ModelDescription& description, const ValueOf& value_of);

// A parameter's name, such as decoder.layers.3.feed_forward.inner.bias, in its parts.
struct ParameterName {
  explicit ParameterName(const std::string& name);

  std::string stack;  // Empty for a shared table and for the generator.
  std::string layer;  // Its number; empty outside the layers.
  std::string part;   // feed_forward.inner
  std::string kind;   // weight or bias
};

// The index of a token in the list, or `otherwise`.
TokenId find_token(const Tokens& tokens, std::string_view token, TokenId otherwise = -1);

}  // namespace onmt
