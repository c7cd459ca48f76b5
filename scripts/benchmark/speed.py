"""Training speed and peak memory beside OpenNMT-py's."""

import sys
from collections.abc import Callable, Sequence
from statistics import median

from benchmark.runs import MEBIBYTE, Timing, time_opennmt_py, time_ours

KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}

# The first is what the others are compared with.
TRAINERS: dict[str, Callable[[str], Timing]] = {
    "OpenNMT-py 3.5.1": lambda workload: time_opennmt_py(workload, {}),
    "OpenNMT-py, malloc keeping its pages": lambda workload: time_opennmt_py(workload, KEEP_PAGES),
    "onmt-train": time_ours,
    "onmt-train, `model_dtype: fp32`": lambda workload: time_ours(workload, "-model_dtype", "fp32"),
}


def compare(workloads: Sequence[str], rounds: int) -> None:
    """Prints a Markdown table of medians. A ratio compares runs of the same round."""
    print("| Workload | Trainer | Target tokens/s | Ratio (range) | Peak RSS, MiB |")
    print("|---|---|---|---|---|")
    for workload in workloads:
        timings: dict[str, list[Timing]] = {name: [] for name in TRAINERS}
        for _ in range(rounds):
            for name, measure in TRAINERS.items():
                timings[name].append(measure(workload))
                print(f"{workload}, {name}: {timings[name][-1]}", file=sys.stderr)
        baseline = next(iter(timings.values()))
        for name, runs in timings.items():
            ratios = [a.tokens_per_s / b.tokens_per_s for a, b in zip(runs, baseline, strict=True)]
            print(
                f"| `{workload}` | {name} | {median(run.tokens_per_s for run in runs):,.0f} "
                f"| {median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f}) "
                f"| {median(run.peak_bytes for run in runs) / MEBIBYTE:,.0f} |",
                flush=True,
            )
