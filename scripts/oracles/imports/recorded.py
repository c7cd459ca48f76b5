"""Models of Eole and of OpenNMT-py 1 and 2, with the answers that record.py prints for them."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from oracles.imports.peer import Ids, Pair

TRANSFORMER = (
    "-encoder_type transformer -decoder_type transformer -layers {layers} -rnn_size 8 "
    "-word_vec_size 8 -heads 2 -transformer_ff 12"
)


def eole_model(
    layers: int = 2, positions: str | None = "SinusoidalInterleaved", **options: Any
) -> str:
    embeddings = {"word_vec_size": 8, "position_encoding_type": positions}
    if positions == "Rotary":
        options["rope_config"] = {"rotary_theta": 500}
    sizes = {"layers": layers, "hidden_size": 8, "heads": 2, "transformer_ff": 12}
    if options.get("architecture") == "rnn":
        del sizes["heads"], sizes["transformer_ff"]
    return json.dumps({"architecture": "transformer", **sizes, "embeddings": embeddings, **options})


# A toolkit as record.py names it, and the model's options.
RECORDED = [
    ("1", TRANSFORMER.format(layers=2) + " -position_encoding"),
    ("1", "-encoder_type brnn -rnn_size 8 -word_vec_size 6"),
    ("2", TRANSFORMER.format(layers=2) + " -max_relative_positions 3 -pos_ffn_activation_fn gelu"),
    ("2", "-rnn_type GRU -global_attention mlp -rnn_size 8 -word_vec_size 6"),
    ("eole", eole_model(share_embeddings=True, share_decoder_embeddings=True)),
    ("eole", eole_model(positions="Rotary", layer_norm="rms", mlp_activation_fn="gated-silu")),
    ("eole", eole_model(add_qkvbias=True, add_ffnbias=True)),
    (
        "eole",
        eole_model(positions="SinusoidalConcat", mlp_activation_fn="gelu", generator_bias=False),
    ),
    ("eole", eole_model(positions=None, architecture="rnn")),
]


class Recorded:
    def __init__(
        self, folder: Path, name: str, toolkit: str, options: str, pairs: Sequence[Pair]
    ) -> None:
        """`folder` is from prepare. It answers only for those pairs."""
        paths = [Path(f".env/opennmt-py-{toolkit}").absolute(), Path("scripts").absolute()]
        finished = subprocess.run(
            [sys.executable, "-m", "oracles.imports.record", toolkit, name, options],
            input=json.dumps(pairs),
            cwd=folder,
            env={**os.environ, "PYTHONPATH": ":".join(map(str, paths))},
            capture_output=True,
            text=True,
        )
        if finished.returncode != 0:
            sys.exit(f"error: {toolkit} {options} failed:\n{finished.stderr}")
        record = json.loads(finished.stdout)
        self.path: Path = folder / record["path"]
        self.end: int = record["end"]
        # Version 1 is given text that has been cut already.
        self.flags = ["-transforms", "sentencepiece"] * (toolkit == "1")
        for side in ("src", "tgt") * (toolkit == "1"):
            self.flags += [f"-{side}_subword_model", str(folder / f"{side}.spm")]
        self.answers = dict(zip(pairs, record["answers"], strict=True))

    def ids(self, pair: Pair) -> Ids:
        found: Ids = self.answers[pair]["ids"]
        return found

    def logits(self, ids: Ids) -> torch.Tensor:
        return torch.tensor(
            next(each["logits"] for each in self.answers.values() if each["ids"] == ids)
        )
