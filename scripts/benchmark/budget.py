"""Quality for equal time: `preset: auto` against the latest release's presets, and Eole."""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

import sacrebleu
import yaml

from benchmark import budget_eole, workloads
from benchmark.runs import PROGRAMS, run
from benchmark.tables import mebibytes, print_head, print_row

KEPT = Path("run/bench/budget")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for budget")
    group.add_argument("--corpus", type=Path, default=workloads.RAW, help="default: Multi30k")
    group.add_argument("--languages", nargs=2, default=["en", "de"], help="the files' suffixes")
    group.add_argument("--sets", nargs=3, default=["train", "val", "test2016"], help="their stems")
    group.add_argument("--pairs", type=int, help="train on so many first pairs only")
    group.add_argument("--tokenized", action="store_true", help="score with -tok none")
    group.add_argument("--train-from", type=Path, help="fine-tune this model, of the release")
    group.add_argument("--auto-minutes", nargs="*", type=float, default=[5, 10])
    group.add_argument("--released-minutes", nargs="*", type=float, default=[5, 20])
    group.add_argument("--eole-minutes", nargs="*", type=float, default=[])
    group.add_argument("--released-preset", default="transformer-tiny")
    group.add_argument("--seeds", nargs="+", type=int, default=[1])


def files_of(arguments: argparse.Namespace, index: int) -> list[Path]:
    return [arguments.corpus / f"{arguments.sets[index]}.{each}" for each in arguments.languages]


def write_recipe(arguments: argparse.Namespace, name: str, preset: str, seed: int) -> Path:
    """In an empty folder, so that the run pays for its preprocessing."""
    folder = KEPT / f"{name}-seed-{seed}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    training = files_of(arguments, 0)
    if arguments.pairs:
        for path in training:
            workloads.write_lines(folder / path.name, workloads.read_lines(path)[: arguments.pairs])
        training = [folder / path.name for path in training]
    corpora = {"corpus": training, "valid": files_of(arguments, 1)}
    recipe = {
        "data": {
            corpus: {"path_src": str(source), "path_tgt": str(target)}
            for corpus, (source, target) in corpora.items()
        },
        "preset": preset,
        "save_model": str(folder / "model"),
        "log_file": str(folder / "log"),
        "seed": seed,
    }
    if arguments.train_from:
        recipe["train_from"] = str(arguments.train_from)
    else:
        recipe["transforms"] = ["tokenize"]
    path = folder / "recipe.yaml"
    path.write_text(yaml.safe_dump(recipe))
    return path


def scores_of(arguments: argparse.Namespace, programs: Path, model: Path) -> list[str]:
    """BLEU on the validation and test sets."""
    cells = []
    for source, target in (files_of(arguments, 1), files_of(arguments, 2)):
        command = [programs / "onmt-translate", "-model", model, "-src", source]
        translations = run(command).stdout.removesuffix("\n").split("\n")
        bleu = sacrebleu.corpus_bleu(
            translations,
            [workloads.read_lines(target)],
            tokenize="none" if arguments.tokenized else "13a",
        )
        cells.append(f"{bleu.score:.2f}")
    return cells


def results_of(arguments: argparse.Namespace, programs: Path, recipe: Path) -> list[str]:
    """The steps, and the best checkpoint's scores."""
    ending = json.loads(workloads.read_lines(recipe.with_name("model.metrics.jsonl"))[-1])
    return [f"{ending['step']:,}", *scores_of(arguments, programs, recipe.with_name("model"))]


def measure_release(arguments: argparse.Namespace, seed: int) -> None:
    """Its schedule ignores the time, so a longer run continues the shorter one."""
    programs = Path(subprocess.check_output(["scripts/baseline"], text=True).strip())
    preset = "finetune" if arguments.train_from else arguments.released_preset
    recipe = write_recipe(arguments, "released", preset, seed)
    given, taken = 0.0, 0.0
    for minutes in sorted(arguments.released_minutes):
        limit = f"{60 * (minutes - given)}s"
        finished = run([programs / "onmt-train", "-config", recipe, "-max_time", limit])
        given, taken = minutes, taken + finished.seconds
        cells = (seed, f"{60 * minutes:g}", f"{taken:.0f}", mebibytes(finished.peak_bytes))
        print_row(f"Released `{preset}`", *cells, *results_of(arguments, programs, recipe))


def measure_auto(arguments: argparse.Namespace, seed: int, minutes: float) -> None:
    recipe = write_recipe(arguments, f"auto-{minutes:g}", "auto", seed)
    finished = run([PROGRAMS / "onmt-train", "-config", recipe, "-time_budget", f"{60 * minutes}s"])
    cells = (seed, f"{60 * minutes:g}", f"{finished.seconds:.0f}", mebibytes(finished.peak_bytes))
    print_row("`auto`", *cells, *results_of(arguments, PROGRAMS, recipe))


def measure_eole(arguments: argparse.Namespace, seed: int, minutes: float) -> None:
    """Our command translates with its model, so that every row has the same search."""
    recipe = write_recipe(arguments, f"eole-{minutes:g}", "transformer-tiny", seed)
    finished, steps = budget_eole.train(recipe, 60 * minutes)
    cells = (seed, f"{60 * minutes:g}", f"{finished.seconds:.0f}", mebibytes(finished.peak_bytes))
    model = recipe.with_name("model") / f"step_{steps}"
    print_row("Eole", *cells, f"{steps:,}", *scores_of(arguments, PROGRAMS, model))


def compare(arguments: argparse.Namespace) -> None:
    print_head(
        "Preset",
        "Seed",
        "Given, s",
        "Taken, s",
        "Peak, MiB",
        "Steps",
        "BLEU, validation",
        "BLEU, test",
    )
    for seed in arguments.seeds:
        if arguments.released_minutes:
            measure_release(arguments, seed)
        for minutes in arguments.auto_minutes:
            measure_auto(arguments, seed, minutes)
        for minutes in arguments.eole_minutes:
            measure_eole(arguments, seed, minutes)
