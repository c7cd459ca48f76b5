"""The text and vocabularies that the recipes in scripts/workloads read."""

import random
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import sentencepiece
import yaml

RAW = Path("corpora/multi30k")
TEXT = Path("corpora/bench")

# Steps between reports. A timed run makes four, and the first is warm-up.
STEPS = {"tiny": 10, "small": 4, "base": 2, "kyoto": 4, "lstm": 10}
LONG_TOKENS = 3000
# How often a line of `kyoto` joins one, two, ... pairs of Multi30k. The lines' target sides then
# have about the quantiles of the Kyoto corpus: a median of 28 pieces, 65 at 90% and 114 at 99%.
JOINED_PAIRS = (36, 31, 16, 8, 4, 2.5, 1.5, 1)


def recipe(workload: str) -> Path:
    return Path(f"scripts/workloads/{workload}.yaml")


def options(workload: str) -> dict[str, Any]:
    loaded: dict[str, Any] = yaml.safe_load(recipe(workload).read_text())
    return loaded


def read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def join_pairs(language: str) -> Iterator[str]:
    """The same lines are joined in either language."""
    draws = random.Random(1)
    lines = iter(read_lines(TEXT / f"train.sp.{language}"))
    counts = range(1, len(JOINED_PAIRS) + 1)
    while joined := list(islice(lines, draws.choices(counts, JOINED_PAIRS)[0])):
        yield " ".join(joined)


def make_text() -> None:
    """Cuts Multi30k into 8,000 joint BPE pieces, unless that has been done."""
    written_last = TEXT / "joined.sp.de"
    if written_last.exists():
        return
    TEXT.mkdir(parents=True, exist_ok=True)
    sentencepiece.SentencePieceTrainer.train(
        input=[str(RAW / "train.en"), str(RAW / "train.de")],
        model_prefix=str(TEXT / "pieces"),
        model_type="bpe",
        vocab_size=8000,
        character_coverage=1.0,
        minloglevel=2,
    )
    model = sentencepiece.SentencePieceProcessor(model_file=str(TEXT / "pieces.model"))
    for part in ("train", "val"):
        for language in ("en", "de"):
            lines = model.encode(read_lines(RAW / f"{part}.{language}"), out_type=str)
            write_lines(TEXT / f"{part}.sp.{language}", (" ".join(line) for line in lines))
    # SentencePiece's three specials go, and each toolkit adds its four.
    pieces = [model.id_to_piece(piece) for piece in range(3, len(model))]
    unused = [f"unused{number}" for number in range(32000 - 4 - len(pieces))]
    write_lines(TEXT / "vocab.8k", (f"{piece}\t1" for piece in pieces))
    write_lines(TEXT / "vocab.32k", (f"{piece}\t1" for piece in pieces + unused))
    write_lines(TEXT / "joined.sp.en", join_pairs("en"))
    write_lines(written_last, join_pairs("de"))


def write_recipe(name: str, values: dict[str, Any]) -> Path:
    path = TEXT / f"{name}.yaml"
    path.write_text(yaml.safe_dump({**values, "save_data": f"run/bench/{name}/data"}))
    return path


def make_long_lines() -> Path:
    """Returns `small` without its length filter, on text with long lines spread through it."""
    small = options("small")
    for corpus, count in (("corpus_1", 30), ("valid", 8)):
        files = small["data"][corpus]
        files.pop("transforms", None)
        for key in ("path_src", "path_tgt"):
            lines = read_lines(Path(files[key]))
            tokens = " ".join(lines).split() * 2
            for index in range(count):
                long_line = " ".join(tokens[index * LONG_TOKENS :][:LONG_TOKENS])
                lines.insert(index * len(lines) // count, long_line)
            files[key] += ".long"
            write_lines(Path(files[key]), lines)
    batches = {"batch_size": 16384, "valid_batch_size": 64, "valid_batch_type": "sents"}
    return write_recipe("long-lines", {**small, **batches, "model_dtype": "fp32"})


def make_preset_recipe(preset: str, vocabulary: str) -> Path:
    data = options("small")["data"]
    vocabulary_options = {"src_vocab": str(TEXT / f"vocab.{vocabulary}"), "src_vocab_size": 40000}
    return write_recipe(preset, {"data": data, "preset": preset, **vocabulary_options})
