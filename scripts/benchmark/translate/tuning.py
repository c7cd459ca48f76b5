"""Finds an engine's best settings on validation text, and remembers them."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import cache

from benchmark.translate.engines import BACKENDS, CTranslate2, Engine, Settings
from benchmark.translate.models import FOLDER

CHOSEN = FOLDER / "settings.json"

Merit = Callable[[Settings], float]  # More is better.


def remembered(engine: Engine, task: str, search: Callable[[], Settings]) -> Settings:
    chosen = json.loads(CHOSEN.read_text()) if CHOSEN.exists() else {}
    key = f"{engine.model.name}; {engine.name}; {task}"
    if key not in chosen:
        chosen[key] = asdict(search())
        CHOSEN.write_text(json.dumps(chosen, indent=2) + "\n")
    return Settings(**chosen[key])


def logged(engine: Engine, task: str, merit: Merit) -> Merit:
    """Each setting is measured once, however often it is compared."""

    @cache
    def measure(settings: Settings) -> float:
        value = merit(settings)
        print(f"trying {engine.name}, {task}, {settings}: {abs(value):,.1f}", file=sys.stderr)
        return value

    return measure


def best_backend(start: Settings, merit: Merit) -> Settings:
    return max((replace(start, backend=backend) for backend in BACKENDS), key=merit)


def layouts(start: Settings, batches: Iterable[int], lines: int) -> list[Settings]:
    """All threads on one batch, or each on its own where there are batches enough."""
    threads = start.threads * start.workers
    shared = [replace(start, batch=batch, threads=threads, workers=1) for batch in batches]
    apart = [replace(each, threads=1, workers=threads) for each in shared]
    return shared + [each for each in apart if each.batch * threads <= lines]


def for_throughput(
    engine: Engine, beam: int, lines: Sequence[str], batches: Sequence[int], threads: int
) -> Settings:
    task = f"beam {beam}, {len(lines)} lines, {threads} threads"

    def rate(settings: Settings) -> float:
        # A small model's run is short enough for one hiccup to decide it.
        repeats = 1 if engine.model.is_large or engine.title == "OpenNMT-py" else 2
        return max(engine.translate(lines, beam, settings).tokens_per_s for _ in range(repeats))

    def search() -> Settings:
        merit = logged(engine, task, rate)
        if not isinstance(engine, CTranslate2):
            return max((Settings(batch, threads) for batch in batches), key=merit)
        start = best_backend(Settings(batches[1], threads), merit)
        return max(layouts(start, batches, len(lines)), key=merit)

    return remembered(engine, task, search)


def for_latency(engine: Engine, beam: int, lines: Sequence[str], threads: int) -> Settings:
    start = Settings(batch=1, threads=threads)
    if not isinstance(engine, CTranslate2):
        return start
    task = f"beam {beam}, latency, {threads} threads"

    def search() -> Settings:
        merit = logged(
            engine, task, lambda each: -1000 * sum(engine.answer_times(lines, beam, each)[1:])
        )
        best = best_backend(start, merit)
        return max(best, replace(best, threads=1), key=merit)

    return remembered(engine, task, search)
