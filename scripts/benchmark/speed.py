"""Training speed and peak memory beside OpenNMT-py's."""

import sys
from collections.abc import Callable, Sequence
from statistics import median

from benchmark.runs import Timing, time_opennmt_py, time_ours
from benchmark.tables import mebibytes, print_head, print_row, ratios

KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}

# The first is what the others are compared with.
TRAINERS: dict[str, Callable[[str], Timing]] = {
    "OpenNMT-py 3.5.1": lambda workload: time_opennmt_py(workload, {}),
    "OpenNMT-py, malloc keeping its pages": lambda workload: time_opennmt_py(workload, KEEP_PAGES),
    "onmt-train": time_ours,
    "onmt-train, `model_dtype: fp32`": lambda workload: time_ours(workload, "-model_dtype", "fp32"),
}


def compare(workloads: Sequence[str], rounds: int) -> None:
    print_head("Workload", "Trainer", "Target tokens/s", "Ratio (range)", "Peak RSS, MiB")
    for workload in workloads:
        timings: dict[str, list[Timing]] = {name: [] for name in TRAINERS}
        for _ in range(rounds):
            for name, measure in TRAINERS.items():
                timings[name].append(measure(workload))
                print(f"{workload}, {name}: {timings[name][-1]}", file=sys.stderr)
        baseline = [run.tokens_per_s for run in next(iter(timings.values()))]
        for name, runs in timings.items():
            rates = [run.tokens_per_s for run in runs]
            peak = mebibytes(median(run.peak_bytes for run in runs))
            print_row(f"`{workload}`", name, f"{median(rates):,.0f}", ratios(rates, baseline), peak)
