"""A checkpoint in the formats of the other engines, each made once from our export."""

import hashlib
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmark.language_models.common import FOLDER, Commands
from benchmark.runs import run

LLAMA = Path(".env/llama/bin")


@dataclass(frozen=True)
class Exports:
    commands: Commands
    model: str  # As for onmt-translate.

    @cached_property
    def info(self) -> str:
        return self.commands.model("info", "-model", self.model).stdout

    @cached_property
    def folder(self) -> Path:
        """Its name changes with the checkpoint's step, time and seed."""
        digest = hashlib.sha256(f"{self.model} {self.info}".encode()).hexdigest()
        return FOLDER / "translation" / digest[:12]

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_name(f"unfinished-{name}")
            make(unfinished)
            unfinished.rename(path)
        return path

    def checkpoint(self) -> object:
        """An adapter is merged, so that all engines run the same matrices."""
        if not json.loads(self.info).get("adapter"):
            return self.model
        return self.made(
            "merged.safetensors",
            lambda path: self.commands.model("merge", "-model", self.model, "-output", path),
        )

    def huggingface(self) -> Path:
        flags = ("-model", self.checkpoint(), "-format", "huggingface")
        return self.made(
            "huggingface", lambda path: self.commands.model("release", *flags, "-output", path)
        )

    def prompt(self) -> Path:
        """The template in the model's chat format, as Transformers renders it."""
        command = [sys.executable, "-m", "benchmark.language_models.chat", self.huggingface()]
        return self.made("prompt.txt", lambda path: run([*command, path]))

    def ctranslate2(self) -> Path:
        converter = Path(sys.executable).with_name("ct2-transformers-converter")
        command = [converter, "--model", self.huggingface(), "--quantization", "int8", "--force"]

        def convert(path: Path) -> None:
            run([*command, "--output_dir", path])

        return self.made("ctranslate2", convert)

    def gguf(self, quantization: str) -> Path:
        command = [LLAMA / "python", "-m", "benchmark.language_models.to_gguf", self.huggingface()]
        wide = self.made("F32.gguf", lambda path: run([*command, path]))
        return self.made(
            f"{quantization}.gguf",
            lambda path: run(
                [LLAMA / "llama-quantize", wide, path, quantization, self.commands.threads]
            ),
        )
