"""The command line of scripts/gpu-check."""

import argparse
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from gpu_check import cards, workload
from gpu_check.checks import CHECKS
from gpu_check.outcomes import Failed, OutOfTime
from gpu_check.runner import Runner
from gpu_check.schedule import run_checks
from gpu_check.toolkit import Toolkit


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/gpu-check",
        usage="%(prog)s [OPTION...] | --emulate",
        description="Runs all that needs a GPU. Use an idle card. With --emulate, it needs no "
        "card, and tests the kernels on the CPU.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=CHECKS,
        default=list(CHECKS),
        metavar="CHECK",
        help=f"default: {' '.join(CHECKS)}",
    )
    parser.add_argument(
        "--device",
        choices=["cuda", "cpu"],
        default="cuda",
        help="cpu tries out the checks themselves, at small sizes",
    )
    parser.add_argument("--minutes", type=float, default=8, help="for all checks; default: 8")
    parser.add_argument(
        "--log",
        type=Path,
        required=True,
        help="for all output; default: gpu-check.log, in the folder $OUT if that is set",
    )
    parser.add_argument("--prefix", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not 0 < arguments.minutes <= 24 * 60:
        parser.error("--minutes must be above 0 and at most a day")
    return arguments


def start_log(log: Path) -> Path:
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text("")
    except OSError as error:
        sys.exit(f"error: cannot write {log}: {error.strerror}")
    return log.resolve()


def introduce(toolkit: Toolkit) -> None:
    """Exits if no check could work."""
    places = cards.describe() if toolkit.on_gpu else ["the CPU"]
    if not places:
        sys.exit("error: nvidia-smi finds no card; --emulate and --device cpu work without one")
    try:
        version = toolkit.run("onmt-train", "--version")
    except (Failed, OutOfTime, OSError) as failure:
        sys.exit(f"error: onmt-train does not start: {failure}")
    toolkit.runner.report(f"{version}On {'; '.join(places)}")


def main() -> None:
    arguments = parse_arguments()
    # Unwinding ends the running command, which is out of the terminal's reach.
    for stop in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    runner = Runner(start_log(arguments.log), time.monotonic() + 60 * arguments.minutes)
    toolkit = Toolkit(arguments.prefix.resolve(), arguments.device, runner)
    introduce(toolkit)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.chdir(folder)
        workload.write_text()
        results = run_checks(list(dict.fromkeys(arguments.only)), toolkit)
    runner.report("\n".join(["", *map(str, results)]))
    if bad := [result.name for result in results if not result.is_good]:
        sys.exit(f"error: {', '.join(bad)} did not pass; see {runner.log}")


main()
