"""The models that are measured, with their text and its sizes."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import sentencepiece

from benchmark import workloads
from benchmark.runs import run

FOLDER = Path("run/bench/translate")

# The flags of onmt-train that make each default model. The second learns to end its sentences.
DEFAULTS = {
    Path("run/multi30k/model"): "-config config-examples/multi30k.yaml",
    Path("run/bench/translate-base/model"): (
        "-config scripts/workloads/base.yaml -batch_size 512 -decay_method inverse_sqrt "
        "-learning_rate 0.0007 -warmup_steps 30 -max_grad_norm 1 -param_init_method transformer "
        "-dropout 0 -attention_dropout 0 -train_steps 200"
    ),
}
LARGE_PARAMETERS = 20_000_000


@dataclass(frozen=True)
class Model:
    name: str
    checkpoint: Path
    folder: Path  # For its exports.
    is_large: bool
    takes_pieces: bool  # Of corpora/bench/pieces.model; else it takes raw text.
    most_lines: int | None

    def text(self, part: str, count: int | None = None) -> list[str]:
        """The first English lines of Multi30k's `val` or `test2016`, as the model takes them."""
        lines = workloads.read_lines(workloads.RAW / f"{part}.en")[:count][: self.most_lines]
        if not self.takes_pieces:
            return lines
        return [" ".join(line) for line in pieces().encode(lines, out_type=str)]

    def detokenized(self, lines: list[str]) -> list[str]:
        if not self.takes_pieces:
            return lines
        return [pieces().decode(line.split()) for line in lines]

    def export(self, precision: str) -> Path:
        return self.folder / f"ctranslate2-{precision}"


def pieces() -> sentencepiece.SentencePieceProcessor:
    return sentencepiece.SentencePieceProcessor(model_file=str(workloads.TEXT / "pieces.model"))


def train_missing_defaults() -> list[Path]:
    for prefix, flags in DEFAULTS.items():
        if any(prefix.parent.glob(f"{prefix.name}_step_*.safetensors")):
            continue
        print(f"Training {prefix}", file=sys.stderr)
        command = ["build/bin/onmt-train", *flags.split(), "-save_model", str(prefix)]
        if subprocess.run(command, stdout=sys.stderr).returncode != 0:
            sys.exit(f"error: {prefix} could not be trained")
    return list(DEFAULTS)


def prepare(given: Path, most_lines: int | None) -> Model:
    """`given` is whatever -model takes."""
    info = json.loads(run(["build/bin/onmt-model", "info", "-model", given]).stdout)
    transforms = info["pipeline"]["transforms"]
    if info["model"]["decoder_type"] != "transformer" or transforms not in ([], ["tokenize"]):
        sys.exit(f"error: {given} must be a Transformer with no transform but tokenize")
    checkpoint = Path(info["file"])
    name = f"{checkpoint.resolve().parent.name}/{checkpoint.stem}"
    model = Model(
        name=name,
        checkpoint=checkpoint,
        folder=FOLDER / name,
        is_large=info["parameters"] >= LARGE_PARAMETERS,
        takes_pieces=not transforms,
        most_lines=most_lines,
    )
    for precision in ("fp32", "int8"):
        flags = ["-format", "ctranslate2", "-quantization", precision]
        output = ["-output", model.export(precision)]
        run(["build/bin/onmt-model", "release", "-model", checkpoint, *flags, *output])
    return model
