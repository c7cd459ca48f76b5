#include "onmt/runtime/scratch.h"

#include <c10/core/CPUAllocator.h>

namespace onmt {

void Scratch::grow(std::size_t floats) {
  memory_.reset();
  capacity_ = 0;
  memory_ = c10::GetCPUAllocator()->allocate(floats * sizeof(float)).move_context();
  capacity_ = floats;
}

}  // namespace onmt
