#pragma once

#include <cstddef>

#include "data/options/values.h"
#include "onmt/runtime/device_options.h"
#include "onmt/runtime/distributed/network.h"

// Starts the ranks of a training run, or finds that a launcher has started them.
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
