#pragma once

#include <c10/util/FunctionRef.h>

#include <cstddef>

// Parallel loops on LibTorch's threads, without including its headers.
namespace onmt {

// How many threads parallel_for would use here. Inside another parallel loop, that is one.
std::size_t available_threads();

// Calls body(begin, end) on disjoint parts of [0, count), on the threads that LibTorch and oneDNN
// use. No part is shorter than `grain` unless it is the last.
void parallel_for(std::size_t count, std::size_t grain,
                  c10::function_ref<void(std::size_t, std::size_t)> body);

}  // namespace onmt
