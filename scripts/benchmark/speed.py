"""Training speed and peak memory beside other toolkits', and beside the fastest product."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from benchmark import ceiling
from benchmark.peers import time_eole, time_marian, time_opennmt_py
from benchmark.runs import Timing, events, time_ours
from benchmark.tables import mebibytes, print_head, print_row, ratios

KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
OURS = ("bf16", "fp32")
FIRST_ROUND_ONLY = ("keep-pages", "marian")  # They are slow, and there for context.

# Each key can be given to --trainers.
TRAINERS: dict[str, tuple[str, Callable[[str], Timing]]] = {
    "opennmt-py": ("OpenNMT-py", lambda workload: time_opennmt_py(workload, {})),
    "keep-pages": (
        "OpenNMT-py, malloc keeping its pages",
        lambda workload: time_opennmt_py(workload, KEEP_PAGES),
    ),
    "eole": ("Eole, bf16", time_eole),
    "marian": ("Marian", time_marian),
    "fp32": ("`onmt-train`, fp32", lambda workload: time_ours(workload, "-model_dtype", "fp32")),
    "bf16": ("`onmt-train`, bf16", lambda workload: time_ours(workload, "-model_dtype", "bf16")),
}


@dataclass
class Rounds:
    timings: list[Timing] = field(default_factory=list)
    # For ours on a Transformer, in GFLOP/s.
    reached: list[float] = field(default_factory=list)
    ceilings: list[float] = field(default_factory=list)

    def rates(self) -> list[float]:
        return [timing.tokens_per_s for timing in self.timings]


def suits(trainer: str, workload: str) -> bool:
    if trainer in ("bf16", "eole") and "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
        return False
    return workload != "lstm" or trainer not in ("eole", "marian")


def measure(trainer: str, workload: str, rounds: Rounds) -> None:
    timing = TRAINERS[trainer][1](workload)
    rounds.timings.append(timing)
    print(f"{workload}, {trainer}: {timing}", file=sys.stderr)
    if trainer not in OURS or workload == "lstm":
        return
    reports = events("train")[1:]
    source, target = (sum(line[key] for line in reports) for key in ("src_tokens", "tgt_tokens"))
    operations = ceiling.operations_per_target_token(workload, source / target)
    rounds.reached.append(timing.tokens_per_s * operations / 1e9)
    ceilings = ceiling.gigaflops(workload, trainer)
    rounds.ceilings.append(max(ceilings.values()))
    print(f"{rounds.reached[-1]:.0f} GFLOP/s; ceilings {ceilings}", file=sys.stderr)


def print_rows(workload: str, results: dict[str, Rounds]) -> None:
    for trainer, rounds in results.items():
        rates = rounds.rates()
        against = [
            ratios(rates, results[peer].rates()[: len(rates)]) if peer in results else ""
            for peer in ("opennmt-py", "eole")
        ]
        share = ""
        if rounds.ceilings:
            share = f"{ratios(rounds.reached, rounds.ceilings)} of {median(rounds.ceilings):.0f}"
        print_row(
            f"`{workload}`",
            TRAINERS[trainer][0],
            f"{median(rates):,.0f}",
            *against,
            share,
            mebibytes(median(timing.peak_bytes for timing in rounds.timings)),
        )


def compare(workloads: Sequence[str], trainers: Sequence[str], rounds: int) -> None:
    print_head(
        "Workload",
        "Trainer",
        "Target tokens/s",
        "Against OpenNMT-py (range)",
        "Against Eole",
        "Share of the ceiling, in GFLOP/s",
        "Peak, MiB",
    )
    for workload in workloads:
        results = {trainer: Rounds() for trainer in trainers if suits(trainer, workload)}
        for number in range(rounds):
            for trainer, measured in results.items():
                if number == 0 or trainer not in FIRST_ROUND_ONLY:
                    measure(trainer, workload, measured)
        print_rows(workload, results)
