#include "onmt/runtime/threads.h"

#include <ATen/Parallel.h>

namespace onmt {

std::size_t available_threads() {
  return at::in_parallel_region() ? 1 : static_cast<std::size_t>(at::get_num_threads());
}

void parallel_for(std::size_t count, std::size_t grain,
                  c10::function_ref<void(std::size_t, std::size_t)> body) {
  at::parallel_for(0, static_cast<std::int64_t>(count), static_cast<std::int64_t>(grain),
                   [&](std::int64_t begin, std::int64_t end) {
                     body(static_cast<std::size_t>(begin), static_cast<std::size_t>(end));
                   });
}

}  // namespace onmt
