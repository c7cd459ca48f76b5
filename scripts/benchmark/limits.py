"""What a memory limit changes: in the numbers, and in speed."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy
from numpy.typing import NDArray
from safetensors.numpy import load_file

from benchmark import workloads
from benchmark.runs import OUTPUT, dry_run, events, run_ours, time_ours
from benchmark.tables import mebibytes, print_head, print_row, ratios

LIMITS = {"none": [], "1 GiB": ["-memory_limit", "1GiB"]}


def first_gradient(recipe: Path, *flags: object) -> NDArray[numpy.float64]:
    """Up to a constant factor: after one step, that is what Adam's running mean holds."""
    run_ours(recipe, "-train_steps", 1, *flags)
    tensors = load_file(OUTPUT / "model_step_1.safetensors")
    names = sorted(name for name in tensors if name.startswith("optimizer.mean."))
    return numpy.concatenate([tensors[name].ravel() for name in names], dtype=numpy.float64)


def compare_long_lines() -> None:
    """Trains `small` in fp32 on batches of 16,384 tokens, among them lines of 3,000."""
    recipe = workloads.make_long_lines()
    print_head(
        "Limit",
        "Peak RSS, MiB",
        "Pieces in 20 steps",
        "Steps of long lines",
        "Pairs skipped",
        "Largest loss difference",
        "Gradient difference",
    )
    losses, gradients = [], []
    for name, flags in LIMITS.items():
        gradients.append(first_gradient(recipe, *flags))
        finished = run_ours(recipe, "-train_steps", 20, "-report_every", 1, *flags)
        steps, validation = events("train"), events("valid")[-1]
        losses.append([line["xent"] for line in [*steps, validation]])
        error = math.sqrt(((gradients[-1] - gradients[0]) ** 2).sum() / (gradients[0] ** 2).sum())
        print_row(
            name,
            mebibytes(finished.peak_bytes),
            sum(line["pieces"] for line in steps),
            sum(line["src_tokens"] % workloads.LONG_TOKENS == 0 for line in steps),
            steps[-1]["skipped_pairs"] + validation["skipped_pairs"],
            f"{max(abs(a - b) for a, b in zip(losses[-1], losses[0], strict=True)):.1e}",
            f"{error:.1e}",
        )


def compare_speed(names: Sequence[str], rounds: int) -> None:
    """The limit lies halfway between what runtime, weights and optimizer take and the peak."""
    print_head(
        "Workload",
        "Floor, MiB",
        "Unlimited peak, MiB",
        "Limit, MiB",
        "Limited peak, MiB",
        "Speed ratio (range)",
    )
    for name in names:
        parts = dry_run(workloads.recipe(name))["memory_bytes"]
        floor = parts["runtime"] + parts["weights"] + parts["optimizer"]
        unlimited, limited = [], []
        for _ in range(rounds):
            unlimited.append(time_ours(name))
            limit = (floor + unlimited[0].peak_bytes) // 2
            limited.append(time_ours(name, "-memory_limit", f"{limit >> 20}MiB"))
        print_row(
            f"`{name}`",
            mebibytes(floor),
            mebibytes(median(run.peak_bytes for run in unlimited)),
            limit >> 20,
            mebibytes(max(run.peak_bytes for run in limited)),
            ratios([run.tokens_per_s for run in limited], [run.tokens_per_s for run in unlimited]),
        )
