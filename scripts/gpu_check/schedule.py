"""Runs checks in turn under one deadline, whatever becomes of each."""

import textwrap
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_check.checks import CHECKS
from gpu_check.outcomes import Failed, OutOfTime, Skipped
from gpu_check.toolkit import Toolkit

# Of the whole time, what one check may take, so that one that hangs leaves time for the others.
LARGEST_SHARE = 0.25


@dataclass(frozen=True)
class Result:
    name: str
    verdict: str
    seconds: float

    @property
    def is_good(self) -> bool:
        return self.verdict in ("passed", "skipped")

    def __str__(self) -> str:
        return f"{self.name:<14}{self.verdict:<12}{self.seconds:4.0f} s"


def run_check(name: str, toolkit: Toolkit) -> str:
    """Shows the findings as they come, and returns the verdict."""

    def show(text: str) -> None:
        toolkit.runner.report(textwrap.indent(text, "  "))

    toolkit.runner.report(f"\n== {name}")
    toolkit.faults.clear()
    verdict = "passed"
    try:
        for finding in CHECKS[name](toolkit):
            show(finding)
    except Skipped as reason:
        verdict = "skipped"
        show(f"Skipped: {reason}")
    except OutOfTime as reason:
        verdict = "OUT OF TIME"
        show(f"OUT OF TIME: {reason}")
    except Failed as failure:
        toolkit.faults.append(str(failure))
    except Exception as error:
        toolkit.runner.record(traceback.format_exc())
        toolkit.faults.append(repr(error))
    for fault in dict.fromkeys(toolkit.faults):
        show(f"FAILED: {fault}")
    return "FAILED" if toolkit.faults else verdict


def run_checks(names: Sequence[str], toolkit: Toolkit) -> list[Result]:
    """Ends by the runner's deadline."""
    end = toolkit.runner.deadline
    share = LARGEST_SHARE * (end - time.monotonic())
    results = []
    for done, name in enumerate(names):
        start = time.monotonic()
        even_share = (end - start) / (len(names) - done)
        toolkit.runner.deadline = min(end, start + max(share, even_share))
        results.append(Result(name, run_check(name, toolkit), time.monotonic() - start))
        for checkpoint in Path().glob("*/*.safetensors"):
            checkpoint.unlink()
    return results
