#include "data/options/option_kinds.h"

namespace onmt {

using namespace option_kinds;

std::vector<OptionSpec> device_rows() {
  return {
      choice("device", "auto", "auto cpu cuda",
             "auto takes a GPU if there is one. If set, it overrides gpu_ranks, gpuid and gpu."),
      integer("threads", "0", {.max = 1024},
              "Compute threads of each process; 0 is OMP_NUM_THREADS, else its share of the cores "
              "or of a container's quota."),
      size("memory_limit",
           "Most memory that each process holds; on a GPU, of the card. Unset: nine tenths of what "
           "is available."),
  };
}

std::vector<OptionSpec> rank_rows() {
  constexpr Range kRanks{.max = 65536};
  return {
      integer("world_size", "", {.min = 1, .max = kRanks.max},
              "Ranks, which are started on this machine unless mpirun or srun has started them. "
              "Unset: as many as were started, else one for each listed GPU."),
      integers(
          "gpu_ranks", kRanks,
          "Train on this machine's first GPUs, one for each number; an empty list is the CPU."),
      integers("gpuid", kRanks, "Train on these of this machine's GPUs."),
      integer("timeout", "60", {.min = 1, .max = 1e6},
              "Seconds within which all ranks end when one hangs."),
  };
}

}  // namespace onmt
