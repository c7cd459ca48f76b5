"""The command line of scripts/bench serving."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmark import workloads
from benchmark.serving import clients, soak, speed


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/bench serving", description="Prints the figures of docs/serving.md."
    )
    parser.add_argument("table", choices=["speed", "soak", "clients"])
    parser.add_argument("--model", required=True, help="a checkpoint for English to German")
    parser.add_argument("--text", type=Path, default=Path("corpora/libreoffice/train.en"))
    parser.add_argument("--rounds", type=int, default=3, help="for speed; default: 3")
    parser.add_argument("--seconds", type=int, default=600, help="for soak; default: 600")
    arguments = parser.parse_args(words)
    # Single sentences, each once.
    lines = list(
        dict.fromkeys(
            line
            for line in workloads.read_lines(arguments.text)
            if 30 <= len(line) <= 200 and line.endswith(".") and ". " not in line
        )
    )
    match arguments.table:
        case "speed":
            speed.compare(arguments.model, lines, arguments.rounds)
        case "soak":
            soak.run(arguments.model, lines, arguments.seconds)
        case "clients":
            clients.check(arguments.model)
