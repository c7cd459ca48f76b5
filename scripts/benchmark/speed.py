"""Training speed and peak memory beside other toolkits', and beside the fastest product."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

from benchmark import ceiling
from benchmark.peers import time_eole, time_marian, time_opennmt_py
from benchmark.runs import Timing, time_ours
from benchmark.tables import mebibytes, print_head, print_row, ratios

KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
OURS = ("bf16", "int16", "fp32")
FIRST_ROUND_ONLY = ("keep-pages", "eole-keep-pages", "marian")  # They are there for context.

HAS_BF16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
# Emulated bf16 is slower than fp32, and would flatter us.
EOLE_TYPE = "bf16" if HAS_BF16 else "fp32"


def time_in(dtype: str, workload: str) -> Timing:
    return time_ours(workload, "-model_dtype", dtype)


# Each key can be given to --trainers.
TRAINERS: dict[str, tuple[str, Callable[[str], Timing]]] = {
    "opennmt-py": ("OpenNMT-py", lambda workload: time_opennmt_py(workload, {})),
    "keep-pages": (
        "OpenNMT-py, malloc keeping its pages",
        lambda workload: time_opennmt_py(workload, KEEP_PAGES),
    ),
    "eole": (f"Eole, {EOLE_TYPE}", lambda workload: time_eole(workload, EOLE_TYPE, {})),
    "eole-keep-pages": (
        f"Eole, {EOLE_TYPE}, malloc keeping its pages",
        lambda workload: time_eole(workload, EOLE_TYPE, KEEP_PAGES),
    ),
    "eole-bf16": ("Eole, bf16", lambda workload: time_eole(workload, "bf16", {})),
    "marian": ("Marian", time_marian),
    **{dtype: (f"`onmt-train`, {dtype}", partial(time_in, dtype)) for dtype in OURS},
}


@dataclass
class Rounds:
    timings: list[Timing] = field(default_factory=list)
    # For ours on a Transformer, in GFLOP/s.
    reached: list[float] = field(default_factory=list)
    ceilings: list[float] = field(default_factory=list)
    peaks: list[float] = field(default_factory=list)  # Only in fp32.

    def rates(self) -> list[float]:
        return [timing.tokens_per_s for timing in self.timings]


def has_recipe(trainer: str, workload: str) -> bool:
    return workload != "lstm" or not trainer.startswith(("eole", "marian"))


def usual_trainers(workload: str) -> list[str]:
    left_out = ("eole-bf16",) if HAS_BF16 else ("eole-bf16", "bf16")
    return [name for name in TRAINERS if name not in left_out and has_recipe(name, workload)]


def measure(trainer: str, workload: str, rounds: Rounds) -> None:
    timing = TRAINERS[trainer][1](workload)
    rounds.timings.append(timing)
    print(f"{workload}, {trainer}: {timing}", file=sys.stderr)
    if trainer not in OURS or workload == "lstm":
        return
    rounds.reached.append(ceiling.reached_gigaflops(workload, timing))
    ceilings = ceiling.gigaflops(workload, trainer)
    rounds.ceilings.append(max(ceilings.values()))
    if trainer == "fp32":
        rounds.peaks.append(ceiling.peak_gigaflops())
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
            # A round whose ceiling met a busy neighbour would flatter us.
            highest = max(rounds.ceilings)
            share = f"{ratios(rounds.reached, [highest] * len(rates))} of {highest:.0f}"
        if rounds.peaks:
            share += f"; the processor's peak is {max(rounds.peaks):.0f}"
        print_row(
            f"`{workload}`",
            TRAINERS[trainer][0],
            f"{median(rates):,.0f}",
            *against,
            share,
            mebibytes(median(timing.peak_bytes for timing in rounds.timings)),
        )


def compare(workloads: Sequence[str], trainers: Sequence[str] | None, rounds: int) -> None:
    for trainer, workload in product(trainers or (), workloads):
        if not has_recipe(trainer, workload):
            sys.exit(f"error: the {workload} workload has no recipe for {trainer}")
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
        results = {trainer: Rounds() for trainer in trainers or usual_trainers(workload)}
        for number in range(rounds):
            for trainer, measured in results.items():
                if number == 0 or trainer not in FIRST_ROUND_ONLY:
                    measure(trainer, workload, measured)
        print_rows(workload, results)
