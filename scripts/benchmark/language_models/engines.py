"""One way to have onmt-translate, CTranslate2 or Transformers translate with a language model."""

import json
import re
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from benchmark import workloads
from benchmark.language_models.common import FOLDER, MAX_LENGTH, TEMPLATE
from benchmark.language_models.exports import Exports
from benchmark.language_models.prompts import one_line
from benchmark.translate.engines import BACKENDS
from benchmark.translate.pipes import Pipe

Settings = dict[str, Any]


@dataclass(frozen=True)
class Translated:
    lines: list[str]
    seconds: float  # Without loading the model.
    loading_seconds: float


class Engine(Protocol):
    def choices(self) -> dict[str, Sequence[object]]:
        """The values to try for each setting. The first ones are where the search starts."""

    def translate(self, lines: Sequence[str], settings: Settings) -> Translated: ...


def worker_counts(threads: int) -> list[int]:
    """Each thread on a batch of its own, or all on one."""
    return sorted({threads, 1}, reverse=True)


@dataclass(frozen=True)
class Ours:
    exports: Exports
    precision: str

    def choices(self) -> dict[str, Sequence[object]]:
        return {"batch": (64, 32)}

    def translate(self, lines: Sequence[str], settings: Settings) -> Translated:
        workloads.write_lines(FOLDER / "input", lines)
        finished = self.exports.commands.translate(
            *("-model", self.exports.checkpoint(), "-prompt_template", TEMPLATE),
            *("-src", FOLDER / "input", "-precision", self.precision, "-beam_size", 1),
            *("-max_length", MAX_LENGTH, "-max_length_ratio", 0),
            *("-batch_size", settings["batch"], "-report_time"),
        )
        each = float(re.findall(r"Average translation time \(ms\): ([\d.]+)", finished.log)[-1])
        seconds = each * len(lines) / 1000
        answers = finished.stdout.removesuffix("\n").split("\n")
        return Translated(list(map(one_line, answers)), seconds, finished.seconds - seconds)


def ask_peer(
    toolkit: str,
    exports: Exports,
    arguments: Sequence[Path | int],
    environment: dict[str, str],
    request: dict[str, Any],
) -> Translated:
    """Starts the peer and warms it up before it is timed."""
    program = [sys.executable, "-m", "benchmark.language_models.peer", toolkit]
    command = [*program, exports.huggingface(), exports.prompt(), *arguments]
    start = time.perf_counter()
    pipe = Pipe(command, environment)
    pipe.ask("")
    loading_seconds = time.perf_counter() - start
    pipe.ask(json.dumps({**request, "lines": request["lines"][:1]}))
    answer = json.loads(pipe.ask(json.dumps(request)))
    pipe.close()
    return Translated(answer["lines"], answer["seconds"], loading_seconds)


@dataclass(frozen=True)
class CTranslate2:
    exports: Exports

    def choices(self) -> dict[str, Sequence[object]]:
        return {
            "backend": sorted(BACKENDS, reverse=True),
            "workers": worker_counts(self.exports.commands.threads),
            "batch": (32, 16, 64),
        }

    def translate(self, lines: Sequence[str], settings: Settings) -> Translated:
        workers = settings["workers"]
        arguments = [self.exports.ctranslate2(), workers, self.exports.commands.threads // workers]
        request = {"lines": lines, "batch": settings["batch"]}
        environment = BACKENDS[settings["backend"]]
        return ask_peer("ctranslate2", self.exports, arguments, environment, request)


def translate_in_transformers(exports: Exports, lines: Sequence[str]) -> Translated:
    environment = {"OMP_NUM_THREADS": str(exports.commands.threads)}
    request = {"lines": lines, "batch": 32}
    return ask_peer("transformers", exports, [exports.huggingface()], environment, request)
