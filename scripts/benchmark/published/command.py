"""The flags of scripts/bench published, and the order of its tables."""

import argparse
from collections.abc import Callable
from pathlib import Path

from benchmark import workloads
from benchmark.published import large, translation, tuning
from benchmark.published.engines import FOLDER

TABLES = ("quality", "speed", "trainer", "gain", "large")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for published")
    group.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES, help="default: all")
    group.add_argument(
        "--test",
        nargs=2,
        type=Path,
        metavar=("ENGLISH", "GERMAN"),
        default=[workloads.RAW / "test2016.en", workloads.RAW / "test2016.de"],
        help="for quality and speed; default: Multi30k's test2016",
    )
    group.add_argument(
        "--valid",
        type=Path,
        metavar="ENGLISH",
        default=workloads.RAW / "val.en",
        help="the text on which each engine's fastest settings are found; default: Multi30k's",
    )


def print_tables(arguments: argparse.Namespace) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    sources, references = map(workloads.read_lines, arguments.test)
    validation = workloads.read_lines(arguments.valid)
    tables: dict[str, Callable[[], None]] = {
        "quality": lambda: translation.compare_quality(sources, references),
        "speed": lambda: translation.compare_speed(sources, validation, arguments.rounds),
        "trainer": lambda: tuning.compare_speed(arguments.rounds),
        "gain": tuning.compare_gain,
        "large": large.measure,
    }
    for name in arguments.tables:
        tables[name]()
        print(flush=True)
