#pragma once

#include <ATen/core/Tensor.h>

#include <set>
#include <string>

#include "data/base/text.h"
#include "onmt/formats/torch/stored_tensor.h"
#include "onmt/model/spec.h"

namespace onmt {

// Another toolkit's tensors, each of which must be accounted for. What does not fit is a DataError.
class ForeignWeights {
 public:
  // `origin` names them in messages. They come from files of that many bytes.
  ForeignWeights(StoredTensors tensors, std::string origin, std::uint64_t file_bytes);

  [[nodiscard]] bool has(std::string_view name) const { return tensors_.contains(name); }
  [[nodiscard]] Tokens names() const;

  // In fp32. Its shape is checked before it is read, and its values are finite.
  at::Tensor take(const std::string& name, at::IntArrayRef shape);
  // Tensors of equal shape, stacked by rows into that one.
  at::Tensor take_stacked(const Tokens& names, at::IntArrayRef shape);
  // One tensor that is stored under any of these names, and is the same under all.
  at::Tensor take_tied(const Tokens& names, at::IntArrayRef shape);
  // A table [positions, ..., width], if it is stored, must be the one that the model computes.
  void take_positions(const std::string& name, std::int64_t width, SinusoidOrder order);

  // The first size of a tensor, which its file is large enough for.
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

}  // namespace onmt
