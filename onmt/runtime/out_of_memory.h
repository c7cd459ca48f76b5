#pragma once

#include <c10/util/Exception.h>

#include <new>

namespace onmt {

// Returns false if `work` ran out of memory, on the CPU or on a GPU.
template <class Work>
bool fits_in_memory(const Work& work) {
  try {
    work();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  } catch (const c10::OutOfMemoryError&) {
    return false;
  }
}

}  // namespace onmt
