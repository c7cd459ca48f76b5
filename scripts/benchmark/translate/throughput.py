"""Target tokens per second, with each engine at its best settings."""

import sys
from collections.abc import Sequence
from statistics import median

from benchmark.tables import print_head, print_row, ratios
from benchmark.translate import tuning
from benchmark.translate.engines import CTranslate2, Engine, OpenNmtPy, Ours, Translated
from benchmark.translate.models import Model


def sizes(model: Model, beam: int) -> tuple[int, Sequence[int]]:
    """The number of lines, and the batch sizes to try."""
    if not model.is_large:
        return 1000, (32, 64, 128, 256)
    return (192, (48, 96, 192)) if beam == 1 else (64, (16, 32, 64))


def compare_engines(engines: Sequence[Engine], beam: int, rounds: int, threads: int) -> None:
    """The last engine is OpenNMT-py."""
    model = engines[0].model
    count, batches = sizes(model, beam)
    settings = {
        engine: tuning.for_throughput(engine, beam, model.text("val", count), batches, threads)
        for engine in engines
    }
    lines = model.text("test2016", count)
    runs: dict[Engine, list[Translated]] = {engine: [] for engine in engines}
    for _ in range(rounds):
        for engine in engines:
            runs[engine].append(engine.translate(lines, beam, settings[engine]))
            rate = runs[engine][-1].tokens_per_s
            print(f"{model.name}, beam {beam}, {engine.name}: {rate:,.0f}", file=sys.stderr)
    rates = {engine: [each.tokens_per_s for each in runs[engine]] for engine in engines}
    rivals = {engine.precision: engine for engine in engines if isinstance(engine, CTranslate2)}
    for engine in engines:
        # It shows whether the engines did the same work.
        words = sum(len(line.split()) for line in runs[engine][0].lines)
        print_row(
            *(f"`{model.name}`", beam, len(lines), engine.name, settings[engine], f"{words:,}"),
            f"{median(rates[engine]):,.0f}",
            ratios(rates[engine], rates[rivals[engine.precision]])
            if isinstance(engine, Ours)
            else "",
            ratios(rates[engine], rates[engines[-1]]),
        )


def compare(models: Sequence[Model], precisions: Sequence[str], rounds: int, threads: int) -> None:
    print_head(
        *("Model", "Beam", "Lines", "Engine", "Best settings", "Words out", "Target tokens/s"),
        *("To CTranslate2 (range)", "To OpenNMT-py (range)"),
    )
    for model in models:
        engines: list[Engine] = [
            kind(model, precision) for precision in precisions for kind in (Ours, CTranslate2)
        ]
        engines.append(OpenNmtPy(model, "fp32"))
        for beam in (5, 1):
            compare_engines(engines, beam, rounds, threads)
        for engine in engines:
            engine.close()
