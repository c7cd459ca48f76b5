#include "onmt/preprocess/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <system_error>
#include <vector>

namespace onmt {

std::size_t workers_for(std::size_t blocks, std::size_t threads) {
  return std::clamp<std::size_t>(blocks / 8, 1, threads);
}

void for_each_in_parallel(std::size_t items, std::size_t workers,
                          const std::function<void(std::size_t, std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&](std::size_t worker) {
    try {
      for (std::size_t item = next++; item < items; item = next++) work(worker, item);
    } catch (...) {
      next = items;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t worker = 1; worker < workers; ++worker) {
    try {
      others.push_back(std::async(std::launch::async, take_turns, worker));
    } catch (const std::system_error&) {
      break;  // There is no room for another thread, and fewer give the same result.
    }
  }
  take_turns(0);
  for (auto& other : others) other.get();
}

}  // namespace onmt
