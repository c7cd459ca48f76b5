"""What another toolkit says about a model that it has saved."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import sentencepiece
import torch

Pair = tuple[str, str]
Ids = dict[str, list[int]]  # "source", and "target": the decoder's inputs.


class Peer(Protocol):
    path: Path  # For -model.
    end: int

    def ids(self, pair: Pair) -> Ids: ...

    def logits(self, ids: Ids) -> torch.Tensor: ...


def gold_score(peer: Peer, pair: Pair) -> float:
    ids = peer.ids(pair)
    gold = torch.tensor([*ids["target"][1:], peer.end])
    return float(peer.logits(ids).log_softmax(1).gather(1, gold[:, None]).sum())


def learn_pieces(path: Path, lines: Sequence[str], size: int) -> list[str]:
    """A tiny model is for a fixture, and leaves out the 240 KB of NFKC's rules."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=size,
        hard_vocab_limit=False,
        normalization_rule_name="identity" if size < 100 else "nmt_nfkc",
        num_threads=1,
        minloglevel=2,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(index) for index in range(3, len(processor))]
