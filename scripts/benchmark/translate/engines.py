"""The three engines behind one interface. All search alike, with no length penalty."""

import json
import re
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmark import workloads
from benchmark.runs import Finished, run
from benchmark.speed import KEEP_PAGES
from benchmark.translate.models import FOLDER, Model
from benchmark.translate.peer import MAX_LENGTH
from benchmark.translate.pipes import Pipe

COMMON_SEARCH = ("-max_length", MAX_LENGTH, "-max_length_ratio", 0, "-length_penalty", "none")
BACKENDS = {
    "oneDNN": {"CT2_USE_MKL": "0"},
    "MKL": {"CT2_USE_MKL": "1", "CT2_PACKED_GEMM": "0"},
    "packed MKL": {"CT2_USE_MKL": "1", "CT2_PACKED_GEMM": "1"},
}


@dataclass(frozen=True)
class Settings:
    batch: int  # In sentences.
    threads: int  # For each batch.
    workers: int = 1  # Batches at a time; only CTranslate2 takes more.
    backend: str = ""  # CTranslate2's.

    def __str__(self) -> str:
        threads = f"{self.backend}, inter {self.workers}, intra {self.threads}"
        return f"batch {self.batch}, {threads}" if self.backend else f"batch {self.batch}"


@dataclass(frozen=True)
class Translated:
    lines: list[str]
    tokens_per_s: float  # Target tokens without end tokens; loading is left out.


class Engine(ABC):
    title: str

    def __init__(self, model: Model, precision: str) -> None:
        self.model = model
        self.precision = precision
        self.name = f"{self.title}, {precision}"

    @abstractmethod
    def translate(self, lines: Sequence[str], beam: int, settings: Settings) -> Translated: ...

    @abstractmethod
    def start(self, beam: int, settings: Settings) -> Pipe: ...

    @abstractmethod
    def request(self, lines: Sequence[str], beam: int, settings: Settings) -> str: ...

    def close(self) -> None:  # noqa: B027
        """Ends the process that `translate` has kept."""

    def answer_times(self, lines: Sequence[str], beam: int, settings: Settings) -> list[float]:
        """Seconds for each line alone through an open pipe. The first includes the start."""
        moments = [time.perf_counter()]
        pipe = self.start(beam, settings)
        for line in lines:
            pipe.ask(self.request([line], beam, settings))
            moments.append(time.perf_counter())
        pipe.close()
        return [moments[index + 1] - moments[index] for index in range(len(lines))]


class Ours(Engine):
    title = "onmt-translate"

    def command(self, beam: int, settings: Settings) -> list[object]:
        return [
            *("build/bin/onmt-translate", "-model", self.model.checkpoint),
            *("-precision", self.precision, "-threads", settings.threads),
            *("-beam_size", beam, "-batch_size", settings.batch),
        ]

    def run(self, lines: Sequence[str], beam: int, settings: Settings, *flags: object) -> Finished:
        workloads.write_lines(FOLDER / "input", lines)
        return run([*self.command(beam, settings), "-src", FOLDER / "input", *flags])

    def translate(self, lines: Sequence[str], beam: int, settings: Settings) -> Translated:
        finished = self.run(lines, beam, settings, *COMMON_SEARCH, "-report_time")
        rate = float(re.findall(r"Tokens per second: ([\d.]+)", finished.log)[-1])
        return Translated(finished.stdout.removesuffix("\n").split("\n"), rate)

    def start(self, beam: int, settings: Settings) -> Pipe:
        return Pipe([*self.command(beam, settings), *COMMON_SEARCH], {})

    def request(self, lines: Sequence[str], beam: int, settings: Settings) -> str:
        return lines[0]


class Peer(Engine):
    """Stays loaded from one `translate` to the next, and is warmed up before it is timed."""

    kept: tuple[Settings, Pipe] | None = None

    def request(self, lines: Sequence[str], beam: int, settings: Settings) -> str:
        return json.dumps({"lines": list(lines), "beam": beam, "batch": settings.batch})

    def translate(self, lines: Sequence[str], beam: int, settings: Settings) -> Translated:
        of_process = replace(settings, batch=1)
        if self.kept is None or self.kept[0] != of_process:
            self.close()
            self.kept = of_process, self.start(beam, settings)
            self.kept[1].ask(self.request(lines[:2], beam, of_process))
        answer = json.loads(self.kept[1].ask(self.request(lines, beam, settings)))
        return Translated(answer["lines"], answer["tokens"] / answer["seconds"])

    def close(self) -> None:
        if self.kept:
            self.kept[1].close()
        self.kept = None


class CTranslate2(Peer):
    title = "CTranslate2"

    def start(self, beam: int, settings: Settings) -> Pipe:
        program = [sys.executable, "-m", "benchmark.translate.ctranslate2_peer"]
        arguments = [self.model.export(self.precision), settings.workers, settings.threads]
        return Pipe([*program, *arguments], BACKENDS[settings.backend])


class OpenNmtPy(Peer):
    title = "OpenNMT-py"

    def start(self, beam: int, settings: Settings) -> Pipe:
        program = [sys.executable, "-m", "benchmark.translate.opennmt_py_peer"]
        arguments = [self.model.checkpoint, self.model.export("fp32"), settings.threads]
        return Pipe([*program, *arguments], {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", **KEEP_PAGES})
