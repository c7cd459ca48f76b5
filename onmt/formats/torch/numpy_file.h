#pragma once

#include <memory>
#include <string>

#include "onmt/formats/torch/stored_tensor.h"

// Reading NumPy's .npz files, in which Marian saves its models.
namespace onmt {

class ZipArchive;

// Damage is a DataError. One thread uses it and its tensors.
class NumpyFile {
 public:
  explicit NumpyFile(const Path& path);

  // By their names without .npy. They may outlive this object.
  [[nodiscard]] const StoredTensors& tensors() const { return tensors_; }
  // An array of bytes, up to its first zero.
  [[nodiscard]] std::string text(const std::string& name) const;

 private:
  [[nodiscard]] StoredTensor describe(const std::string& entry) const;
  [[noreturn]] void refuse(std::string_view finding) const;

  std::string name_;
  std::shared_ptr<const ZipArchive> archive_;
  StoredTensors tensors_;
};

}  // namespace onmt
