"""The flags of scripts/bench translate, and the order of its tables."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmark.translate import latency, memory, models, quality, throughput, tuning

PARTS = ("memory", "speed", "latency", "bleu", "agreement")
PRECISIONS = ("fp32", "bf16", "int8")


def at_least(least: int) -> Callable[[str], int]:
    def number(word: str) -> int:
        if int(word) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(word)

    return number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for translate")
    group.add_argument(
        "--models",
        nargs="+",
        type=Path,
        help="checkpoints or save_model prefixes; memory takes the first. Default: "
        f"{' and '.join(map(str, models.DEFAULTS))}, which are trained if missing",
    )
    group.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    group.add_argument(
        "--precisions",
        nargs="+",
        choices=PRECISIONS,
        default=PRECISIONS,
        help="default: all. Speed and latency leave out bf16, and memory takes the last",
    )
    group.add_argument("--threads", type=at_least(1), default=2, help="default: 2")
    group.add_argument("--lines", type=at_least(2), help="at most so many, to try the script out")
    group.add_argument(
        "--search", action="store_true", help=f"forget the best settings in {tuning.CHOSEN}"
    )


def print_tables(arguments: argparse.Namespace) -> None:
    precisions = [each for each in PRECISIONS if each in arguments.precisions]
    # On a CPU, CTranslate2 has no bf16 to compare with.
    shared = [each for each in precisions if each != "bf16"]
    if not shared and {"speed", "latency"} & set(arguments.parts):
        sys.exit("error: speed and latency need fp32 or int8 among --precisions")
    if arguments.search:
        tuning.CHOSEN.unlink(missing_ok=True)
    given = arguments.models or models.train_missing_defaults()
    measured = [models.prepare(each, arguments.lines) for each in given]
    if len({model.name for model in measured}) < len(measured):
        sys.exit("error: two of the models have the same file and folder names; rename one")
    rounds, threads = arguments.rounds, arguments.threads
    tables: dict[str, Callable[[], None]] = {
        "memory": lambda: memory.compare(measured[0], precisions[-1], threads),
        "speed": lambda: throughput.compare(measured, shared, rounds, threads),
        "latency": lambda: latency.compare(measured, shared, rounds, threads),
        "bleu": lambda: quality.compare_precisions(measured, precisions, threads),
        "agreement": lambda: quality.compare_outputs(measured, threads),
    }
    for part in PARTS:
        if part in arguments.parts:
            start = time.monotonic()
            tables[part]()
            print(flush=True)
            print(f"{part} took {time.monotonic() - start:.0f} s", file=sys.stderr)
