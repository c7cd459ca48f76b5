"""The flags of scripts/bench students."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmark import workloads
from benchmark.students import marian, shortlist, start


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench students")
    parser.add_argument("table", choices=("shortlist", "marian", "start"))
    parser.add_argument(
        "--model",
        type=Path,
        required=True,
        help="t5-small with a shortlist; for marian a student, and for start any released model",
    )
    parser.add_argument("--test", nargs=2, type=Path, metavar=("SOURCE", "REFERENCE"))
    parser.add_argument(
        "--valid",
        type=Path,
        required=True,
        metavar="SOURCE",
        help="the text on which each engine's fastest settings are found; start takes one line",
    )
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    arguments = parser.parse_args(words)
    validation = workloads.read_lines(arguments.valid)
    if arguments.table == "start":
        start.compare(arguments.model, validation[0], arguments.rounds)
        return
    if arguments.test is None:
        parser.error(f"{arguments.table} needs --test")
    sources, references = map(workloads.read_lines, arguments.test)
    if arguments.table == "shortlist":
        shortlist.compare(arguments.model, (sources, references), validation, arguments.rounds)
    else:
        marian.compare(arguments.model, sources, validation, arguments.rounds)
