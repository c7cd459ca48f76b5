#pragma once

#include <cstddef>
#include <functional>

// Spreads preprocessing over threads, without LibTorch's thread pool.
namespace onmt {

// How many threads are worth starting for that many blocks; at most `threads`.
std::size_t workers_for(std::size_t blocks, std::size_t threads);

// Calls work(worker, item) once for each item, in about their order. Worker 0 is the calling
// thread. The first exception ends the work, and is thrown here.
void for_each_in_parallel(std::size_t items, std::size_t workers,
                          const std::function<void(std::size_t, std::size_t)>& work);

}  // namespace onmt
