#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

// Lets a decoding loop reuse its matrices, so that its steps allocate nothing.
namespace onmt {

// Owns matrices that a loop uses again and again. After its first rounds the loop allocates
// nothing, not even tensor handles. A matrix is free for reuse once no handle or view of it exists
// outside the workspace. It is for one thread, and for work without gradients.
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

  static bool is_in_use();  // Whether any is, on this thread.

  at::Tensor take(std::int64_t rows, std::int64_t columns, at::ScalarType type);
  // Matrices that are still in use stay valid.
  void clear() { matrices_.clear(); }

 private:
  std::vector<at::Tensor> matrices_;
};

// A contiguous CPU matrix with unspecified content, from this thread's workspace if one is in use.
at::Tensor new_matrix(std::int64_t rows, std::int64_t columns, at::ScalarType type = at::kFloat);

}  // namespace onmt
