"""The command line of scripts/bench."""

import argparse

from benchmark import speed, workloads


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Run it on a quiet machine.")
    parser.add_argument("--workloads", nargs="+", choices=workloads.STEPS, default=["small"])
    parser.add_argument("--rounds", type=int, default=3, help="runs of each side; default: 3")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    workloads.make_text()
    speed.compare(arguments.workloads, arguments.rounds)


main()
