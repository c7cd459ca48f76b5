#pragma once

#include <cstddef>
#include <functional>

namespace onmt {

// As many of `threads` as that many blocks are worth.
std::size_t workers_for(std::size_t blocks, std::size_t threads);

// Calls work(worker, item) once for each item, in about their order. Worker 0 is the calling
// thread. The first exception ends the work, and is thrown here.
void for_each_in_parallel(std::size_t items, std::size_t workers,
                          const std::function<void(std::size_t, std::size_t)>& work);

}  // namespace onmt
