"""Greedy translation of test2016 with a fine-tuned language model, beside the other engines."""

import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from benchmark import workloads
from benchmark.language_models import llama
from benchmark.language_models.common import read_pairs, read_results, write_results
from benchmark.language_models.engines import (
    CTranslate2,
    Engine,
    Ours,
    Settings,
    translate_in_transformers,
)
from benchmark.language_models.exports import Exports
from benchmark.published.translation import bleu, equal_lines, spread
from benchmark.tables import print_head, print_row

ENGINES = ("fp32", "int8", "int4", "ctranslate2", "llama-q8", "llama-q4")
TITLES = {
    **{name: f"`onmt-translate`, {name}" for name in ENGINES[:3]},
    "ctranslate2": "CTranslate2, int8",
    "llama-q8": "llama.cpp, Q8_0",
    "llama-q4": "llama.cpp, Q4_0",
}
# To save time, these take the settings that were found for another.
TUNED_AS = {"fp32": "int8", "int4": "int8", "llama-q4": "llama-q8"}


def make_engines(exports: Exports, llama_programs: Path) -> dict[str, Engine]:
    return {
        **{name: Ours(exports, name) for name in ENGINES[:3]},
        "ctranslate2": CTranslate2(exports),
        "llama-q8": llama.Llama(exports, "Q8_0", llama_programs),
        "llama-q4": llama.Llama(exports, "Q4_0", llama_programs),
    }


def described(settings: Settings) -> str:
    return ", ".join(f"{key} {value}" for key, value in settings.items())


def fastest_settings(name: str, engine: Engine, lines: Sequence[str]) -> Settings:
    """Each setting is chosen with the others held still."""
    tried: dict[str, float] = {}

    def seconds(settings: Settings) -> float:
        key = described(settings)
        if key not in tried:
            tried[key] = engine.translate(lines, settings).seconds
            print(f"trying {name}, {key}: {tried[key]:.1f} s", file=sys.stderr)
        return tried[key]

    best = {key: values[0] for key, values in engine.choices().items()}
    for key, values in engine.choices().items():
        best = min(({**best, key: value} for value in values), key=seconds)
    return best


def remembered_settings(path: Path, name: str, engine: Engine, tuning_lines: int) -> Settings:
    chosen = read_results(path)
    if isinstance(engine, llama.Llama):
        name += f" of {engine.programs}"
    if name not in chosen:
        lines = spread([source for source, _ in read_pairs("val")], tuning_lines)
        chosen[name] = fastest_settings(name, engine, lines)
        write_results(path, chosen)
    return dict(chosen[name])


def print_table(results: dict[str, Any], measured: Sequence[str]) -> None:
    print_head(
        *("Engine", "Settings", "Words out", "Seconds", "With loading", "Lines/s"),
        *("Our int8's speed / its", "BLEU"),
    )
    for name in filter(results.__contains__, ENGINES):
        result = results[name]
        ratio = f"{result['seconds'] / results['int8']['seconds']:.2f}" if "int8" in results else ""
        print_row(
            TITLES[name] if name in measured else f"{TITLES[name]} (earlier run)",
            *(described(result["settings"]), f"{result['words']:,}", f"{result['seconds']:.1f}"),
            f"{result['seconds'] + result['loading_seconds']:.1f}",
            *(f"{result['lines'] / result['seconds']:.1f}", ratio, f"{result['bleu']:.2f}"),
        )
    for features in {each["features"] for each in results.values() if "features" in each}:
        print(f"\nThis llama.cpp was built to use: {features}.")


def compare(
    exports: Exports,
    engines: dict[str, Engine],
    names: Sequence[str],
    lines: int,
    tuning_lines: int,
    rounds: int,
) -> None:
    """An engine that is not run is taken from its last run with the same sizes."""
    sources, references = zip(*read_pairs("test2016")[:lines], strict=True)
    threads = exports.commands.threads
    chosen = exports.folder / f"settings-{tuning_lines}-t{threads}.json"
    path = exports.folder / f"results-{len(sources)}-t{threads}.json"
    results = read_results(path)
    for name in names:
        tuned = TUNED_AS.get(name, name)
        settings = remembered_settings(chosen, tuned, engines[tuned], tuning_lines)
        turns = [engines[name].translate(sources, settings) for _ in range(rounds)]
        workloads.write_lines(exports.folder / f"{name}.de", turns[0].lines)
        results[name] = {
            "settings": settings,
            "lines": len(sources),
            # It shows whether the engines did the same work.
            "words": sum(len(line.split()) for line in turns[0].lines),
            "seconds": median(turn.seconds for turn in turns),
            "loading_seconds": median(turn.loading_seconds for turn in turns),
            "bleu": float(bleu(turns[0].lines, references)),
        }
        if isinstance(engines[name], llama.Llama):
            results[name]["features"] = llama.processor_features()
        write_results(path, results)
        print(f"{name} took {results[name]['seconds']:.1f} s", file=sys.stderr)
    print_table(results, names)
    print(f"The results are in {path}, and the settings in {chosen.name}", file=sys.stderr)


def check_export(exports: Exports, lines: int) -> None:
    sources, references = zip(*read_pairs("test2016")[:lines], strict=True)
    ours = Ours(exports, "fp32").translate(sources, {"batch": 64}).lines
    theirs = translate_in_transformers(exports, sources).lines
    equal = equal_lines(ours, theirs)
    print_head("Ours in fp32, BLEU", "Its export in Transformers, BLEU", "Equal lines")
    print_row(bleu(ours, references), bleu(theirs, references), equal)
    different = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    path = exports.folder / "export.json"
    write_results(path, {"equal_lines": equal, "different": different})
    print(f"The results are in {path}", file=sys.stderr)
