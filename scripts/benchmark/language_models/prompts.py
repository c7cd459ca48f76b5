"""From lines to the ids of their prompts, and from the ids of answers back to lines."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import tokenizers

Ids = list[list[int]]


class Prompts:
    def __init__(self, export: Path, prompt: Path) -> None:
        self.tokenizer = tokenizers.Tokenizer.from_file(str(export / "tokenizer.json"))
        self.prompt = prompt.read_text(encoding="utf-8")

    def encode(self, lines: Iterable[str]) -> Ids:
        texts = (self.prompt.replace("{src}", line) for line in lines)
        return [self.tokenizer.encode(text, add_special_tokens=False).ids for text in texts]

    def decode(self, answers: Ids) -> list[str]:
        return [one_line(self.tokenizer.decode(answer)) for answer in answers]


def one_line(text: str) -> str:
    return " ".join(text.split())


def shared_length(prompts: Sequence[list[int]]) -> int:
    """Of the start that all have in common. It leaves each at least one token."""
    columns = list(zip(*prompts, strict=False))
    return next((at for at, ids in enumerate(columns) if len(set(ids)) > 1), len(columns) - 1)
