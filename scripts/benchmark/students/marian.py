"""A student beside Marian: greedy search in int8 with a shortlist, on one core."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import sentencepiece

from benchmark import workloads
from benchmark.runs import PROGRAMS, run
from benchmark.students import marian_model
from benchmark.tables import print_head, print_row, ratios

FOLDER = Path("run/bench/students")
INPUT = FOLDER / "input"
BATCHES = (8, 16, 32, 64, 128)
MARIAN = (sys.executable, "-m", "pymarian")
# FBGEMM's and intgemm's, for the widest vectors that the processor has.
WIDTH = "avx512" if "avx512bw" in Path("/proc/cpuinfo").read_text() else "avx2"
GEMM_TYPES = (f"packed8{WIDTH}", "intgemm8")


@dataclass(frozen=True)
class Engine:
    name: str
    command: Sequence[object]  # Reads INPUT as tokens.
    seconds_in: Callable[[str], float]  # From its log, without loading.

    def translate(self, lines: Sequence[str]) -> tuple[list[str], float]:
        workloads.write_lines(INPUT, lines)
        finished = run(self.command, {"OMP_NUM_THREADS": "1"})
        return finished.stdout.removesuffix("\n").split("\n"), self.seconds_in(finished.log)


def last_number(pattern: str, log: str) -> float:
    return float(re.findall(pattern, log)[-1])


def our_seconds(log: str) -> float:
    """The log rounds the time itself too coarsely."""
    return last_number(r"into (\d+) tokens", log) / last_number(r"per second: ([\d.]+)", log)


def marians_seconds(log: str) -> float:
    return last_number(r"Total time: ([\d.]+)s wall", log)


def ours(student: Path, batch: int) -> Engine:
    command = [
        *(PROGRAMS / "onmt-translate", "-model", student, "-src", INPUT, "-tokenized"),
        *("-threads", 1, "-batch_size", batch, "-report_time"),
    ]
    return Engine(f"`onmt-translate`, batch {batch}", command, our_seconds)


def marian(files: marian_model.MarianFiles, gemm_type: str, batch: int, growth: float) -> Engine:
    """It writes `growth` tokens for each of the source's."""
    command = [
        *(*MARIAN, "decode", "-m", FOLDER / f"{gemm_type}.bin", "-i", INPUT),
        *("-v", files.vocabulary, files.vocabulary, "--cpu-threads", 1, "--beam-size", 1),
        *("--shortlist", files.shortlist, files.common_tokens, 1000, 0, "--skip-cost"),
        *("--mini-batch", batch, "--maxi-batch", 1000, "--maxi-batch-sort", "src"),
        *("--max-length-factor", growth, "--quiet-translation"),
    ]
    return Engine(f"Marian, {gemm_type}, batch {batch}", command, marians_seconds)


def count_tokens(lines: Sequence[str]) -> int:
    return sum(len(line.split()) for line in lines)


def fastest(engines: Sequence[Engine], lines: Sequence[str]) -> Engine:
    def seconds(engine: Engine) -> float:
        taken = engine.translate(lines)[1]
        print(f"trying {engine.name}: {taken:.2f} s", file=sys.stderr)
        return taken

    return min(engines, key=seconds)


def compare(student: Path, test: Sequence[str], validation: Sequence[str], rounds: int) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    files = marian_model.write(student, FOLDER)
    for gemm_type in GEMM_TYPES:
        run(
            [
                *MARIAN,
                "convert",
                "-f",
                files.model,
                "-t",
                FOLDER / f"{gemm_type}.bin",
                "-g",
                gemm_type,
            ]
        )
    subwords = marian_model.read_weights(student)[0]["subwords.src"].tobytes()
    pieces = sentencepiece.SentencePieceProcessor(model_proto=subwords)

    def tokenized(lines: Sequence[str]) -> list[str]:
        return [" ".join(line) for line in pieces.encode(list(lines), out_type=str)]

    sources, tuning = tokenized(test), tokenized(validation)
    own = fastest([ours(student, batch) for batch in BATCHES], tuning)
    # Marian counts the end of a source as a token.
    growth = count_tokens(own.translate(sources)[0]) / (count_tokens(sources) + len(sources))
    peers = [marian(files, kind, batch, growth) for kind in GEMM_TYPES for batch in BATCHES]
    engines = [own, fastest(peers, tuning)]
    turns = [[engine.translate(sources) for engine in engines] for _ in range(rounds)]
    rates = [
        [count_tokens(lines) / seconds for lines, seconds in results]
        for results in zip(*turns, strict=True)
    ]
    print_head("Engine", "Target tokens", "Tokens/s", "Ours / it (range)")
    for index, engine in enumerate(engines):
        print_row(
            *(engine.name, f"{count_tokens(turns[0][index][0]):,}"),
            *(f"{median(rates[index]):,.0f}", ratios(rates[0], rates[index]) if index else ""),
        )
