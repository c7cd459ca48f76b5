"""t5-small's translations, and how fast they come, beside those of the other engines."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import median
from typing import TypeVar

import sacrebleu

from benchmark.published.engines import (
    FOLDER,
    MODEL,
    THREADS,
    CTranslate2,
    Engine,
    Ours,
    Transformers,
)
from benchmark.runs import run
from benchmark.speed import HAS_BF16
from benchmark.tables import print_head, print_row, ratios
from benchmark.translate.engines import BACKENDS

BEAMS = (1, 4)
BATCHES = (16, 32, 64, 128)
TIMED_LINES = 400
TUNING_LINES = 256

Kind = TypeVar("Kind", bound=Engine)


def bleu(lines: Sequence[str], references: Sequence[str]) -> str:
    return f"{sacrebleu.corpus_bleu(lines, [references]).score:.2f}"


def equal_lines(left: Sequence[str], right: Sequence[str]) -> str:
    return f"{sum(a == b for a, b in zip(left, right, strict=True)):,} of {len(left):,}"


def compare_quality(sources: Sequence[str], references: Sequence[str]) -> None:
    print_head("Beam", "Transformers, BLEU", "Ours in fp32", "Equal lines", "Ours in int8")
    for beam in BEAMS:
        theirs, ours, int8 = (
            engine.translate(sources, beam).lines
            for engine in (Transformers(), Ours("fp32"), Ours("int8"))
        )
        print_row(
            *(beam, bleu(theirs, references), bleu(ours, references)),
            *(equal_lines(ours, theirs), bleu(int8, references)),
        )


def spread(lines: Sequence[str], count: int) -> Sequence[str]:
    return lines[:: max(1, len(lines) // count)][:count]


def converted_by_ctranslate2() -> Path:
    folder = FOLDER / "t5-small-int8"
    if not (folder / "model.bin").exists():
        converter = Path(sys.executable).with_name("ct2-transformers-converter")
        run([converter, "--model", MODEL, "--quantization", "int8", "--output_dir", folder])
    return folder


def fastest_engines(lines: Sequence[str], beam: int) -> list[Engine]:
    """Ours, CTranslate2 and Transformers. Each setting is chosen with the others held still."""

    @cache
    def seconds(engine: Engine, count: int = len(lines)) -> float:
        taken = engine.translate(spread(lines, count), beam).seconds
        print(f"trying {engine}, beam {beam}: {taken:.1f} s", file=sys.stderr)
        return taken

    def climb(best: Kind, *choices: Callable[[Kind], Iterable[Kind]]) -> Kind:
        for candidates in choices:
            best = min(candidates(best), key=seconds)
        return best

    # A backend may be many times slower than another, which a few lines show well enough.
    backends = (CTranslate2(converted_by_ctranslate2(), backend) for backend in BACKENDS)
    types = ("float32", "bfloat16") if HAS_BF16 else ("float32",)
    return [
        min((Ours("int8", batch) for batch in BATCHES), key=seconds),
        climb(
            min(backends, key=lambda engine: seconds(engine, CTranslate2.batch)),
            lambda best: (replace(best, batch=batch) for batch in BATCHES),
            lambda best: (replace(best, workers=workers) for workers in (1, THREADS)),
        ),
        climb(
            Transformers(),
            lambda best: (replace(best, dtype=dtype) for dtype in types),
            lambda best: (replace(best, batch=batch) for batch in BATCHES[:3]),
        ),
    ]


def compare_speed(sources: Sequence[str], validation: Sequence[str], rounds: int) -> None:
    print_head("Beam", "Engine at its best settings", "Words out", "Lines/s", "Ours / it (range)")
    lines = spread(sources, TIMED_LINES)
    for beam in BEAMS:
        engines = fastest_engines(spread(validation, TUNING_LINES), beam)
        # Transformers comes last, and is so slow that it takes part only in the first round.
        turns = [
            [engine.translate(lines, beam) for engine in (engines[:-1] if number else engines)]
            for number in range(rounds)
        ]
        ours = [turn[0].seconds for turn in turns]
        for index, engine in enumerate(engines):
            times = [turn[index].seconds for turn in turns if index < len(turn)]
            # It shows whether the engines did the same work.
            words = sum(len(line.split()) for line in turns[0][index].lines)
            rate = f"{len(lines) / median(times):.1f}"
            ratio = ratios(times, ours[: len(times)]) if index else ""
            print_row(beam, engine, f"{words:,}", rate, ratio)
