"""What Transformers says about a folder, and what our commands say about the same."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from oracles.imports.peer import Ids, Pair
from oracles.toy_models import run, write_pairs


@dataclass
class Published:
    path: Path
    # The languages as its tokenizer names them, which its tokenizer_config.json has too.
    languages: dict[str, str] = field(default_factory=dict)
    tag: str = ""  # What MADLAD's users put before the source.

    def __post_init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(self.path, **self.languages)
        self.model = AutoModelForSeq2SeqLM.from_pretrained(self.path, dtype=torch.float32).eval()
        self.end: int = self.tokenizer.eos_token_id

    def opening(self) -> list[int]:
        """The decoder's inputs before any text."""
        start = self.model.generation_config.decoder_start_token_id
        labels = self.tokenizer(text_target="")["input_ids"]
        if labels and labels[-1] != self.end:  # A language comes last.
            return [labels[-1]] if self.model.config.model_type == "mbart" else [start, labels[-1]]
        return [start, *labels[:-1]]

    def ids(self, pair: Pair) -> Ids:
        target = self.tokenizer(text_target=pair[1], add_special_tokens=False)["input_ids"]
        return {
            "source": self.tokenizer(self.tag + pair[0])["input_ids"],
            "target": self.opening() + target,
        }

    def logits(self, ids: Ids) -> torch.Tensor:
        source, target = torch.tensor([ids["source"]]), torch.tensor([ids["target"]])
        with torch.no_grad():
            return self.model(input_ids=source, decoder_input_ids=target).logits[0]

    def generate(self, line: str, **options: Any) -> list[int]:
        """Without the start token and the end token. Like us, it never writes padding."""
        start, *forced = self.opening()
        banned = {self.tokenizer.pad_token_id, start} - {self.end}
        found = self.model.generate(
            torch.tensor([self.tokenizer(self.tag + line)["input_ids"]]),
            decoder_start_token_id=start,
            forced_bos_token_id=forced[0] if forced else None,
            suppress_tokens=sorted(banned),
            **options,
        )
        return [index for index in found[0, 1:].tolist() if index != self.end]

    def text(self, ids: list[int]) -> str:
        # M2M-100's tokenizer counts neither its languages nor the ids after them as special.
        ids = [index for index in ids if index < getattr(self.tokenizer, "encoder_size", index + 1)]
        return " ".join(self.tokenizer.decode(ids, skip_special_tokens=True).split())

    def translate(self, line: str, beam: int, length: int) -> str:
        """With at most `length` tokens after the opening."""
        most = length + len(self.opening()) - 1
        return self.text(
            self.generate(line, num_beams=beam, max_new_tokens=most, forced_eos_token_id=None)
        )


def our_ids(model: Path, pairs: Sequence[Pair], logits: Path | None = None) -> list[Ids]:
    files = [*write_pairs(model.with_name("pairs"), pairs), *([logits] if logits else [])]
    printed = subprocess.check_output(["build/tools/model-logits", model, *files])
    return list(map(json.loads, printed.splitlines()))


def logit_gap(peer: Any, model: Path, pairs: Sequence[Pair]) -> float:
    """The largest difference between our logits and the peer's."""
    file = model.with_name("logits")
    our_ids(model, pairs, file)
    ours = torch.frombuffer(bytearray(file.read_bytes()), dtype=torch.float32)
    theirs = torch.cat([peer.logits(peer.ids(pair)).flatten() for pair in pairs])
    return float((ours - theirs).abs().max()) if ours.shape == theirs.shape else float("inf")


def our_translations(model: Path, lines: Sequence[str], *flags: object) -> list[str]:
    source, _ = write_pairs(model.with_name("pairs"), [(line, line) for line in lines])
    printed = run("onmt-translate", "-model", model, "-src", source, "-threads", 1, *flags).stdout
    return printed.removesuffix("\n").split("\n")
