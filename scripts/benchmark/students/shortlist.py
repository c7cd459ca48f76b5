"""t5-small in int8 with beam 4, with and without its shortlist."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmark.published.engines import FOLDER, Ours
from benchmark.published.translation import BATCHES, TIMED_LINES, TUNING_LINES, bleu, spread
from benchmark.tables import print_head, print_row, ratios

BEAM = 4


def fastest(engine: Ours, lines: Sequence[str]) -> Ours:
    candidates = (replace(engine, batch=batch) for batch in BATCHES)
    return min(candidates, key=lambda each: each.translate(lines, BEAM).seconds)


def compare(
    model: Path, test: tuple[Sequence[str], Sequence[str]], validation: Sequence[str], rounds: int
) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    sources, references = test
    engines = {
        name: fastest(Ours("int8", model=model, flags=flags), spread(validation, TUNING_LINES))
        for name, flags in (("All tokens", ("-shortlist", "false")), ("The shortlist", ()))
    }
    timed = spread(sources, TIMED_LINES)
    seconds: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(rounds):
        for name, engine in engines.items():
            seconds[name].append(engine.translate(timed, BEAM).seconds)
    print_head("Output layer", "Batch", "BLEU", "Lines/s", "Ratio (range)")
    for name, engine in engines.items():
        print_row(
            *(name, engine.batch, bleu(engine.translate(sources, BEAM).lines, references)),
            f"{len(timed) / median(seconds[name]):.1f}",
            ratios(seconds["All tokens"], seconds[name]),
        )
