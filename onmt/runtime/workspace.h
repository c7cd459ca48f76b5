#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace onmt {

// Matrices that a loop uses again and again, so that after its first rounds it allocates nothing,
// not even tensor handles. One is free again when its last handle and view outside are gone. It is
// for one thread, and for work without gradients.
class Workspace {
 public:
  // While this lives, new_matrix on its thread takes from the workspace.
  class Use {
   public:
    explicit Use(Workspace& workspace);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    Workspace* outer_;
  };

  at::Tensor take(std::int64_t rows, std::int64_t columns, at::ScalarType type);
  // Matrices that are still in use stay valid.
  void clear() { matrices_.clear(); }

 private:
  std::vector<at::Tensor> matrices_;
};

// Contiguous, on the CPU, with unspecified content.
at::Tensor new_matrix(std::int64_t rows, std::int64_t columns, at::ScalarType type = at::kFloat);

}  // namespace onmt
