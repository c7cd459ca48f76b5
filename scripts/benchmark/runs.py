"""Runs a trainer once and measures it from outside."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark import workloads

OUTPUT = Path("run/bench/output")
PROGRAMS = Path("build/bin")


@dataclass(frozen=True)
class Finished:
    stdout: str
    log: str
    seconds: float
    processor_seconds: float
    peak_bytes: int  # Resident, as the kernel counts it.


@dataclass(frozen=True)
class Timing:
    tokens_per_s: float  # Target tokens without padding, after the first report.
    peak_bytes: int


def run(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Finished:
    """Empties OUTPUT first, so that no run continues another."""
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir(parents=True)
    stdout, log = OUTPUT / "stdout", OUTPUT / "log"
    start = time.monotonic()
    with stdout.open("wb") as results, log.open("wb") as messages:
        process = subprocess.Popen(
            [str(word) for word in command],
            stdout=results,
            stderr=messages,
            env={**os.environ, **(environment or {})},
        )
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"error: {command[0]} ended with status {process.returncode}; see {log}")
    seconds = time.monotonic() - start
    busy = usage.ru_utime + usage.ru_stime
    return Finished(stdout.read_text(), log.read_text(), seconds, busy, usage.ru_maxrss * 1024)


def run_ours(recipe: Path, *flags: object, programs: Path = PROGRAMS) -> Finished:
    command = [programs / "onmt-train", "-config", recipe, "-save_model", OUTPUT / "model"]
    return run([*command, *flags])


def dry_run(recipe: Path, *flags: object) -> dict[str, Any]:
    """Preprocesses beforehand, so that the forecast is for the same work as a later run does."""
    run([PROGRAMS / "onmt-preprocess", "-config", recipe])
    forecast: dict[str, Any] = json.loads(run_ours(recipe, "-dry_run", *flags).stdout)
    return forecast


def events(kind: str) -> list[dict[str, Any]]:
    """From the metrics file of our last run."""
    lines = map(json.loads, workloads.read_lines(OUTPUT / "model.metrics.jsonl"))
    return [line for line in lines if line["event"] == kind]


def timed_steps(workload: str) -> list[object]:
    steps = workloads.STEPS[workload]
    return ["-report_every", steps, "-train_steps", 4 * steps]


def overall_rate(reports: Sequence[tuple[float, float]]) -> float:
    """Each report gives its tokens and their rate. The first is left out."""
    tokens = sum(count for count, _ in reports[1:])
    return tokens / sum(count / rate for count, rate in reports[1:])


def time_ours(workload: str, *flags: object, programs: Path = PROGRAMS) -> Timing:
    recipe = workloads.recipe(workload)
    finished = run_ours(recipe, *timed_steps(workload), *flags, programs=programs)
    reports = [(line["tgt_tokens"], line["tgt_tokens_per_s"]) for line in events("train")]
    return Timing(overall_rate(reports), finished.peak_bytes)
