"""The command line of scripts/bench language-models."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from benchmark.language_models import large, last_layers, mistral, translation, tuning
from benchmark.language_models.common import FOLDER, Commands
from benchmark.language_models.exports import LLAMA, Exports
from benchmark.runs import PROGRAMS
from benchmark.translate.command import at_least

DEFAULT = "default: %(default)s"


def add_tuning_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--modes", nargs="+", choices=tuning.MODES, default=tuning.MODES, help="default: both")
    add(
        "--only",
        nargs="+",
        choices=tuning.SIDES,
        default=list(tuning.SIDES),
        help="the others are shown as they last ran; default: all",
    )
    add("--steps", type=at_least(2), default=20, help=DEFAULT)
    add("--batch", type=at_least(1), default=32, help=f"pairs in a step; {DEFAULT}")
    add("--lora-memory-limit", default="4GiB", metavar="SIZE", help=f"ours; {DEFAULT}")
    add("--full-memory-limit", default="4GiB", metavar="SIZE", help=f"ours; {DEFAULT}")


def add_translation_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, help="SmolLM2, fine-tuned on Multi30k; an adapter is merged")
    add(
        "--only",
        nargs="*",
        choices=translation.ENGINES,
        default=translation.ENGINES,
        help="the others are shown as they last ran; default: all",
    )
    add("--lines", type=at_least(1), default=1000, help=f"of test2016; {DEFAULT}")
    add(
        "--tuning-lines",
        type=at_least(1),
        default=128,
        help=f"of the validation set, on which each engine's settings are chosen; {DEFAULT}",
    )
    add("--rounds", type=at_least(1), default=1, help=DEFAULT)
    add(
        "--llama-programs",
        type=Path,
        default=LLAMA,
        metavar="FOLDER",
        help="with another build of llama-server, such as one for this processor",
    )
    add(
        "--check-export",
        type=at_least(1),
        metavar="LINES",
        help="time nothing, and compare so many translations with those of Transformers",
    )


def add_last_layers_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--tokens", type=at_least(2), default=2400, help=f"in a pair; {DEFAULT}")
    add("--steps", type=at_least(1), default=6, help=DEFAULT)
    add("--margin", type=float, default=0.09, help=f"of the limit over the forecast; {DEFAULT}")


def add_large_arguments(parser: argparse.ArgumentParser) -> None:
    layers = mistral.Mistral().num_hidden_layers
    parser.add_argument("--layers", type=at_least(1), default=layers, help=DEFAULT)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/bench language-models",
        description=f"Prints a table, and writes it as JSON under {FOLDER}. Use a quiet machine.",
    )
    tables = parser.add_subparsers(dest="table", required=True)
    for name, module, add_arguments in (
        ("tuning", tuning, add_tuning_arguments),
        ("translation", translation, add_translation_arguments),
        ("last-layers", last_layers, add_last_layers_arguments),
        ("large", large, add_large_arguments),
    ):
        # scripts/bench looks for the whole word --programs.
        table = tables.add_parser(name, help=module.__doc__, allow_abbrev=False)
        add_arguments(table)
        cores = len(os.sched_getaffinity(0))
        table.add_argument("--threads", type=at_least(1), default=cores, help="default: all cores")
        table.add_argument(
            "--programs",
            type=Path,
            default=PROGRAMS,
            metavar="FOLDER",
            help=f"with our commands, which are then not built; {DEFAULT}",
        )
    return parser


def main(words: Sequence[str]) -> None:
    parser = make_parser()
    arguments = parser.parse_args(words)
    commands = Commands(arguments.programs, arguments.threads)
    FOLDER.mkdir(parents=True, exist_ok=True)
    match arguments.table:
        case "tuning":
            if arguments.batch > tuning.BLOCK_PAIRS:
                parser.error(f"--batch must be at most {tuning.BLOCK_PAIRS}")
            limits = {"lora": arguments.lora_memory_limit, "full": arguments.full_memory_limit}
            jobs = [
                tuning.Job(commands, mode, arguments.batch, arguments.steps, limits[mode])
                for mode in arguments.modes
            ]
            tuning.compare(jobs, arguments.only)
        case "translation" if arguments.check_export:
            translation.check_export(Exports(commands, arguments.model), arguments.check_export)
        case "translation":
            exports = Exports(commands, arguments.model)
            engines = translation.make_engines(exports, arguments.llama_programs)
            sizes = arguments.lines, arguments.tuning_lines, arguments.rounds
            translation.compare(exports, engines, arguments.only, *sizes)
        case "last-layers":
            last_layers.measure(commands, arguments.tokens, arguments.steps, arguments.margin)
        case "large":
            large.measure(commands, arguments.layers)
