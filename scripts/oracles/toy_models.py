"""Trains very small models on a made-up language, and asks onmt-translate about them."""

import json
import random
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

MAX_LENGTH = 40
RECIPE = {
    "encoder_type": "transformer",
    "decoder_type": "transformer",
    "layers": 2,
    "hidden_size": 32,
    "word_vec_size": 32,
    "heads": 4,
    "transformer_ff": 48,
    "position_encoding": True,
    "param_init_method": "transformer",
    "dropout": 0,
    "attention_dropout": 0,
    "optim": "adam",
    "decay_method": "inverse_sqrt",
    "learning_rate": 0.01,
    "warmup_steps": 30,
    "batch_size": 32,
    "train_steps": 150,
    "model_dtype": "fp32",
    "seed": 1,
}

Pair = tuple[str, str]


@dataclass(frozen=True)
class Answer:
    text: str  # The greedy translation.
    score: float  # Its log-probability, the end token's included.
    gold_score: float  # The same for the given target.


def run(command: str, *flags: object) -> subprocess.CompletedProcess[str]:
    words = [f"build/bin/{command}", *map(str, flags)]
    finished = subprocess.run(words, capture_output=True, encoding="utf-8")
    if finished.returncode != 0:
        sys.exit(f"error: {' '.join(words)} failed:\n{finished.stderr}")
    return finished


def make_pairs(count: int, seed: int) -> list[Pair]:
    """A target has the source's words in reverse order, each in capitals."""
    syllables = ["ka", "lo", "mi", "nu", "pé"]
    words = [first + second for first in syllables for second in syllables]
    draw = random.Random(seed)
    sources = [draw.choices(words, k=draw.randint(1, 7)) for _ in range(count)]
    return [(" ".join(source), " ".join(reversed(source)).upper()) for source in sources]


def write_pairs(prefix: Path, pairs: Iterable[Pair]) -> tuple[Path, Path]:
    paths = prefix.with_suffix(".src"), prefix.with_suffix(".tgt")
    for path, lines in zip(paths, zip(*pairs, strict=True), strict=True):
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return paths


def train(folder: Path, options: dict[str, object]) -> Path:
    """Returns the save_model prefix. An option that is None is left out."""
    folder.mkdir()
    source, target = write_pairs(folder / "train", make_pairs(2000, seed=1))
    recipe = {
        **RECIPE,
        "data": {"toy": {"path_src": str(source), "path_tgt": str(target)}},
        "save_data": str(folder / "data"),
        "save_model": str(folder / "model"),
        **options,
    }
    given = {key: value for key, value in recipe.items() if value is not None}
    (folder / "recipe.yaml").write_text(json.dumps(given))
    run("onmt-train", "-config", folder / "recipe.yaml", "-threads", 1)
    return folder / "model"


def translate(model: Path, pairs: Sequence[Pair]) -> list[Answer]:
    source, target = write_pairs(model.with_name("test"), pairs)
    finished = run(
        "onmt-translate",
        *("-model", model, "-src", source, "-tgt", target, "-with_score", "-verbose"),
        *("-beam_size", 1, "-length_penalty", "none", "-precision", "fp32", "-threads", 1),
        *("-max_length", MAX_LENGTH, "-max_length_ratio", 0),
    )
    lines = [line.split("\t") for line in finished.stdout.removesuffix("\n").split("\n")]
    gold_scores = re.findall(r"GOLD SCORE: (\S+)$", finished.stderr, re.MULTILINE)
    return [
        Answer(text, float(score), float(gold))
        for (text, score), gold in zip(lines, gold_scores, strict=True)
    ]
