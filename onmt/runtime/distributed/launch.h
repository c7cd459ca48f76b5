#pragma once

#include <cstddef>

#include "onmt/runtime/distributed/network.h"
#include "onmt/runtime/device_options.h"
#include "data/options/values.h"

namespace onmt {

// What mpirun or srun has told this process through its environment; rank 0 of 1 without them.
network::Membership find_launch();

// How many ranks this process must start in its place; 0 if it is to train itself. Throws
// UsageError if the options describe several machines.
std::size_t ranks_to_start(const RankOptions& options);

// Runs this program again with the same arguments, that many times under mpiexec, and passes stop
// signals on. Returns the exit status.
int start_ranks(std::size_t count, const Words& arguments);

}  // namespace onmt
