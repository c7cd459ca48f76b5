"""What our commands say about a language model."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from oracles.imports.peer import Ids, Pair
from oracles.toy_models import write_pairs


class CommandError(Exception):
    """Holds the last line that a failed command printed."""


@dataclass(frozen=True)
class Ours:
    model: Path
    commands: Path | None  # A folder with all the programs, in place of those in build/.

    def run(self, command: str, *flags: object) -> str:
        built = Path("build/tools" if command == "model-logits" else "build/bin")
        words = [str((self.commands or built) / command), *map(str, flags)]
        finished = subprocess.run(words, capture_output=True)
        if finished.returncode != 0:
            last = finished.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise CommandError(f"{command} exits with {finished.returncode}: {last}")
        return finished.stdout.decode()

    def import_from(self, source: Path | str) -> None:
        self.run("onmt-model", "import", "-model", source, "-output", self.model)

    def export(self, form: str) -> Path:
        folder = self.model.with_name(form)
        self.run("onmt-model", "release", "-model", self.model, "-output", folder, "-format", form)
        return folder

    def write(self, pairs: Sequence[Pair]) -> tuple[Path, Path]:
        return write_pairs(self.model.with_name("pairs"), pairs)

    def ids(self, pairs: Sequence[Pair]) -> list[Ids]:
        """A target is only the answer, without the placeholder for its start."""
        printed = self.run("model-logits", self.model, *self.write(pairs))
        return [
            {"source": ids["source"], "target": ids["target"][1:]}
            for ids in map(json.loads, printed.splitlines())
        ]

    def logits(self, pairs: Sequence[Pair]) -> torch.Tensor:
        """Those of all pairs, flattened."""
        file = self.model.with_name("logits")
        self.run("model-logits", self.model, *self.write(pairs), file)
        return torch.frombuffer(bytearray(file.read_bytes()), dtype=torch.float32)

    def translate(self, pairs: Sequence[Pair], length: int, *flags: object) -> list[Any]:
        """The JSON for each pair, with its greedy translation and the score of its target."""
        source, target = self.write(pairs)
        printed = self.run(
            "onmt-translate",
            *("-model", self.model, "-src", source, "-tgt", target, "-format", "jsonl"),
            *("-beam_size", 1, "-max_length", length, "-max_length_ratio", 0),
            *("-precision", "fp32", "-threads", 1, *flags),
        )
        return [json.loads(line) for line in printed.removesuffix("\n").split("\n")]
