"""The flags of scripts/bench students."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmark import workloads
from benchmark.students import marian, shortlist


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench students")
    parser.add_argument("table", choices=("shortlist", "marian"))
    parser.add_argument(
        "--model",
        type=Path,
        required=True,
        help="t5-small with a shortlist, or for marian a released student",
    )
    parser.add_argument(
        "--test", nargs=2, type=Path, required=True, metavar=("SOURCE", "REFERENCE")
    )
    parser.add_argument(
        "--valid",
        type=Path,
        required=True,
        metavar="SOURCE",
        help="the text on which each engine's fastest settings are found",
    )
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    arguments = parser.parse_args(words)
    sources, references = map(workloads.read_lines, arguments.test)
    validation = workloads.read_lines(arguments.valid)
    if arguments.table == "shortlist":
        shortlist.compare(arguments.model, (sources, references), validation, arguments.rounds)
    else:
        marian.compare(arguments.model, sources, validation, arguments.rounds)
