"""What the processes that hold another engine share: a request on each line, and its answer."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import sentencepiece

# All engines stop here, whatever the source's length, since CTranslate2 has no other limit.
MAX_LENGTH = 64

Sentences = list[list[str]]


def serve(export: Path, translate: Callable[[Sentences, int, int], Sentences]) -> None:
    """`translate` takes the sources, the beam size and the batch size.

    The time includes cutting and joining subwords, as onmt-translate's does.
    """
    settings = json.loads((export / "tokenization.json").read_text(encoding="utf-8"))
    source, target = (
        sentencepiece.SentencePieceProcessor(model_file=str(export / settings[key]), num_threads=1)
        if key in settings
        else None
        for key in ("src_subword_model", "tgt_subword_model")
    )
    for request in map(json.loads, sys.stdin):
        start = time.perf_counter()
        sources = [
            line.split() if source is None else source.encode(" ".join(line.split()), out_type=str)
            for line in request["lines"]
        ]
        targets = translate(sources, request["beam"], request["batch"])
        lines = [" ".join(each) if target is None else target.decode(each) for each in targets]
        seconds = time.perf_counter() - start
        answer = {"lines": lines, "tokens": sum(map(len, targets)), "seconds": seconds}
        print(json.dumps(answer), flush=True)
