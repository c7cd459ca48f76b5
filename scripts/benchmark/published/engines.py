"""One way to have onmt-translate, Transformers or CTranslate2 translate with a T5 model."""

import json
import re
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from benchmark import workloads
from benchmark.runs import PROGRAMS, run
from benchmark.speed import KEEP_PAGES
from benchmark.translate.engines import BACKENDS
from benchmark.translate.pipes import Pipe

FOLDER = Path("run/bench/published")
MODEL = "google-t5/t5-small"
PREFIX = "translate English to German:"
MAX_LENGTH = 250  # Our default.
THREADS = 2


@dataclass(frozen=True)
class Translated:
    lines: list[str]
    seconds: float  # Without loading the model.


class Engine(Hashable, Protocol):
    """An engine with all its settings. Printed, it names them."""

    def translate(self, lines: Sequence[str], beam: int) -> Translated: ...


@dataclass(frozen=True)
class Ours:
    precision: str = "fp32"
    batch: int | None = None
    model: object = f"hf:{MODEL}"
    flags: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"`onmt-translate`, {self.precision}, batch {self.batch}"

    def translate(self, lines: Sequence[str], beam: int) -> Translated:
        workloads.write_lines(FOLDER / "input", lines)
        finished = run(
            [
                *(PROGRAMS / "onmt-translate", "-model", self.model, "-src_prefix", PREFIX),
                *("-src", FOLDER / "input", "-beam_size", beam, "-precision", self.precision),
                *("-threads", THREADS, "-report_time", *self.flags),
                *(("-batch_size", self.batch) if self.batch else ()),
            ]
        )
        each = float(re.findall(r"Average translation time \(ms\): ([\d.]+)", finished.log)[-1])
        seconds = each * len(lines) / 1000
        return Translated(finished.stdout.removesuffix("\n").split("\n"), seconds)


def ask_peer(
    arguments: Sequence[object], environment: dict[str, str], lines: Sequence[str], **search: int
) -> Translated:
    """Starts the peer and warms it up before it is timed."""
    pipe = Pipe([sys.executable, "-m", "benchmark.published.peer", *arguments], environment)
    prefixed = [f"{PREFIX} {line}" for line in lines]
    pipe.ask(json.dumps({"lines": prefixed[:2], **search}))
    answer = json.loads(pipe.ask(json.dumps({"lines": prefixed, **search})))
    pipe.close()
    return Translated(answer["lines"], answer["seconds"])


@dataclass(frozen=True)
class Transformers:
    dtype: str = "float32"
    batch: int = 32
    model: object = MODEL

    def __str__(self) -> str:
        return f"Transformers, {self.dtype}, batch {self.batch}"

    def translate(self, lines: Sequence[str], beam: int) -> Translated:
        arguments = ["transformers", self.model, self.model, self.dtype]
        environment = {"OMP_NUM_THREADS": str(THREADS), **KEEP_PAGES}
        return ask_peer(arguments, environment, lines, beam=beam, batch=self.batch)


@dataclass(frozen=True)
class CTranslate2:
    model: Path
    backend: str = "oneDNN"
    batch: int = 32
    workers: int = THREADS

    def __str__(self) -> str:
        return f"CTranslate2, {self.backend}, batch {self.batch}, {self.workers} at a time"

    def translate(self, lines: Sequence[str], beam: int) -> Translated:
        arguments = ["ctranslate2", MODEL, self.model, self.workers, THREADS // self.workers]
        return ask_peer(arguments, BACKENDS[self.backend], lines, beam=beam, batch=self.batch)
