"""How training's speed and memory grow with the threads."""

import os
from collections.abc import Sequence
from statistics import median

from benchmark.runs import Timing, time_ours
from benchmark.tables import mebibytes, print_head, print_row, ratios


def thread_counts() -> list[int]:
    """The powers of two, and all cores that this process may use."""
    cores = len(os.sched_getaffinity(0))
    return sorted({cores, *(1 << power for power in range(cores.bit_length()))})


def compare(workloads: Sequence[str], rounds: int) -> None:
    print_head("Workload", "Threads", "Target tokens/s", "Against one thread (range)", "Peak, MiB")
    for workload in workloads:
        timings: dict[int, list[Timing]] = {count: [] for count in thread_counts()}
        for _ in range(rounds):
            for count, runs in timings.items():
                runs.append(time_ours(workload, "-threads", count))
        alone = [timing.tokens_per_s for timing in timings[1]]
        for count, runs in timings.items():
            rates = [timing.tokens_per_s for timing in runs]
            print_row(
                *(f"`{workload}`", count, f"{median(rates):,.0f}", ratios(rates, alone)),
                mebibytes(median(timing.peak_bytes for timing in runs)),
            )
