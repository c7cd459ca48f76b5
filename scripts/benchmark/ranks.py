"""Two ranks of one thread beside one such rank, on the same steps."""

from collections.abc import Sequence
from statistics import median

from benchmark.runs import time_ours
from benchmark.tables import print_head, print_row, ratios

# The first is what the others are compared with.
LAYOUTS = {
    "1 rank of 1 thread": ("-threads", 1, "-accum_count", 2),
    "2 ranks of 1 thread": ("-threads", 1, "-world_size", 2),
    "1 rank of 2 threads": ("-threads", 2, "-accum_count", 2),
}


def compare(workloads: Sequence[str], rounds: int) -> None:
    print_head("Workload", "Layout", "Target tokens/s", "Ratio (range)")
    for workload in workloads:
        rates: dict[str, list[float]] = {name: [] for name in LAYOUTS}
        for _ in range(rounds):
            for name, flags in LAYOUTS.items():
                rates[name].append(time_ours(workload, *flags).tokens_per_s)
        baseline = next(iter(rates.values()))
        for name, runs in rates.items():
            print_row(f"`{workload}`", name, f"{median(runs):,.0f}", ratios(runs, baseline))
