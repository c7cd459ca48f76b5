"""The time for one sentence through an open pipe, and from the start to the first answer."""

from collections.abc import Sequence
from statistics import median

from benchmark.tables import print_head, print_row, ratios
from benchmark.translate import tuning
from benchmark.translate.engines import CTranslate2, Engine, Ours
from benchmark.translate.models import Model


def compare_pair(model: Model, precision: str, beam: int, rounds: int, threads: int) -> None:
    # One more than are counted, since the first waits for the start.
    count = 8 if model.is_large else 42
    ours, theirs = Ours(model, precision), CTranslate2(model, precision)
    trial = model.text("val", count // 2)
    settings = {each: tuning.for_latency(each, beam, trial, threads) for each in (ours, theirs)}
    lines = model.text("test2016", count)
    starts: dict[Engine, list[float]] = {engine: [] for engine in settings}
    medians: dict[Engine, list[float]] = {engine: [] for engine in settings}
    for _ in range(rounds):
        for engine in settings:
            first, *others = engine.answer_times(lines, beam, settings[engine])
            starts[engine].append(first)
            medians[engine].append(median(others))
    for engine in settings:
        print_row(
            *(f"`{model.name}`", beam, engine.name, settings[engine]),
            f"{1000 * median(medians[engine]):,.1f}",
            ratios(medians[ours], medians[theirs]) if engine is ours else "",
            f"{median(starts[engine]):.2f}",
        )


def compare(models: Sequence[Model], precisions: Sequence[str], rounds: int, threads: int) -> None:
    print_head(
        *("Model", "Beam", "Engine", "Best settings", "Median for a sentence, ms"),
        *("To CTranslate2 (range)", "Start to first answer, s"),
    )
    for model in models:
        for beam in (5, 1):
            for precision in precisions:
                compare_pair(model, precision, beam, rounds, threads)
