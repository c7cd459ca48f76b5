#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "onmt/formats/torch/pickle.h"
#include "onmt/formats/torch/stored_tensor.h"

// Reading the files that torch.save writes.
namespace onmt {

class ZipArchive;

// A zip file, or the sequence of pickles and storages from before PyTorch 1.6. Damage, and a pickle
// that names more than tensors and plain containers, are a DataError. One thread uses it and its
// tensors.
class TorchFile {
 public:
  explicit TorchFile(const Path& path);
  TorchFile(const TorchFile&) = delete;
  TorchFile& operator=(const TorchFile&) = delete;

  [[nodiscard]] const std::string& name() const { return file_->name(); }
  [[nodiscard]] const Pickled& root() const { return *root_; }
  // The tensors of a state dict within the root. They may outlive this object.
  [[nodiscard]] StoredTensors tensors(const Pickled& state_dict) const;

 private:
  // Where a storage lies in a file of the older format.
  struct Place {
    std::uint64_t begin = 0;
    std::uint64_t bytes = 0;
  };

  void open_zip();
  void open_older();
  [[nodiscard]] StoredTensor tensor(std::string_view name, const Pickled& value) const;
  void attach_storage(std::string_view key, StoredTensor& tensor) const;
  [[noreturn]] void refuse(std::string_view finding) const;

  std::shared_ptr<const File> file_;
  std::shared_ptr<const ZipArchive> archive_;  // Null for the older format.
  std::string folder_;                         // In the archive, with its slash.
  std::map<std::string_view, Place> places_;
  std::string pickles_;
  std::unique_ptr<Unpickler> unpickler_;
  const Pickled* root_ = nullptr;
};

}  // namespace onmt
