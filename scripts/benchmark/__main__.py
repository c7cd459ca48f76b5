"""The command line of scripts/bench."""

import argparse
import sys

from benchmark import (
    baseline,
    budget,
    floors,
    freezing,
    limits,
    ranks,
    scale,
    sizing,
    speed,
    threads,
    workloads,
)
from benchmark.documents import command as documents
from benchmark.language_models import command as language_models
from benchmark.published import command as published
from benchmark.serving import command as serving
from benchmark.students import command as students
from benchmark.translate import command as translate

TABLES = (
    "speed threads ranks long-lines limit dry-run presets scale loader translate published "
    "freezing baseline floors budget"
)


def main() -> None:
    with_own_flags = {
        "language-models": language_models,
        "documents": documents,
        "serving": serving,
        "students": students,
    }
    if sys.argv[1:] and sys.argv[1] in with_own_flags:
        with_own_flags[sys.argv[1]].main(sys.argv[2:])
        return
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Prints a table of docs/performance.md or docs/sizing.md. Use a quiet machine.",
        epilog="language-models, documents, serving and students each have their own --help.",
    )
    parser.add_argument(
        "table",
        nargs="?",
        choices=TABLES.split(),
        default="speed",
    )
    parser.add_argument(
        "--workloads",
        nargs="+",
        choices=workloads.STEPS,
        default=["small"],
        help="for speed, threads, ranks, limit, dry-run and baseline; default: small",
    )
    parser.add_argument(
        "--trainers",
        nargs="+",
        choices=speed.TRAINERS,
        help="for speed; default: all that suit the processor and the workload",
    )
    parser.add_argument(
        "--rounds",
        type=int,
        default=3,
        help="for those, scale, loader, translate, published and freezing; default: 3",
    )
    parser.add_argument("--cases", type=int, default=200, help="for floors; default: 200")
    translate.add_arguments(parser)
    published.add_arguments(parser)
    budget.add_arguments(parser)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.table not in ("scale", "loader", "floors", "budget"):
        workloads.make_text()
    match arguments.table:
        case "speed":
            speed.compare(arguments.workloads, arguments.trainers, arguments.rounds)
        case "threads":
            threads.compare(arguments.workloads, arguments.rounds)
        case "ranks":
            ranks.compare(arguments.workloads, arguments.rounds)
        case "long-lines":
            limits.compare_long_lines()
        case "limit":
            limits.compare_speed(arguments.workloads, arguments.rounds)
        case "freezing":
            freezing.compare(arguments.rounds)
        case "baseline":
            baseline.compare(arguments.workloads, arguments.rounds)
        case "budget":
            budget.compare(arguments)
        case "floors":
            floors.sweep(arguments.cases)
        case "dry-run":
            sizing.compare_forecasts(arguments.workloads, arguments.rounds)
        case "presets":
            sizing.list_presets()
        case "scale":
            scale.compare_sizes(arguments.rounds)
        case "loader":
            scale.compare_loader(arguments.rounds)
        case "translate":
            translate.print_tables(arguments)
        case "published":
            published.print_tables(arguments)


main()
