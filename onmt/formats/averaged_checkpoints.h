#pragma once

#include <vector>

#include "onmt/formats/command_options.h"

// Chooses the checkpoints that onmt-model average takes.
namespace onmt {

// Those that the options name, or the run's last or best ones in the order of their steps. Throws
// UsageError if the run has too few.
std::vector<Path> choose_averaged(const AverageOptions& options);

}  // namespace onmt
