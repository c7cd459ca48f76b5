"""Writes a model of a student's shape for Marian, with the student's vocabulary and shortlist.

It has the student's matrices, but Marian places its norms otherwise, so its text means nothing. It
never ends a sentence, which lets the benchmark decide how many tokens it writes.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import yaml
from numpy.typing import NDArray
from safetensors import safe_open

from benchmark import workloads

Tensor: TypeAlias = NDArray[Any]

# Marian's names for each of a layer's parts. * is W or b, and several names are stacked by rows.
PARTS = {
    "self_attention.query_key_value": "self_*q self_*k self_*v",
    "self_attention.output": "self_*o",
    "cross_attention.query": "context_*q",
    "cross_attention.key_value": "context_*k context_*v",
    "cross_attention.output": "context_*o",
    "ssru.candidate_gate": "rnn_* rnn_*f",
    "feed_forward.inner": "ffn_*1",
    "feed_forward.outer": "ffn_*2",
}
NORMS = {
    "self_attention.norm": "self_Wo",
    "cross_attention.norm": "context_Wo",
    "ssru.norm": "rnn_ffn",
    "feed_forward.norm": "ffn_ffn",
}


@dataclass(frozen=True)
class MarianFiles:
    model: Path
    vocabulary: Path
    shortlist: Path
    common_tokens: int  # They come first in the vocabulary, which is how Marian knows them.


def read_weights(student: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    with safe_open(student, "np") as file:
        tensors = {name.removeprefix("model."): file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        metadata = file.metadata()
    for name in [name.removesuffix(".int8") for name in tensors if name.endswith(".int8")]:
        tensors[name] = tensors.pop(f"{name}.int8") / tensors.pop(f"{name}.scale")[:, None]
    return tensors, metadata


def token_lists(shortlist: Tensor) -> Iterator[list[int]]:
    numbers = iter(shortlist.view("<i4").tolist())
    for count in numbers:
        yield [next(numbers) for _ in range(count)]


def layer_weights(tensors: dict[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    for name, weight in tensors.items():
        if ".layers." not in name or not name.endswith(".weight"):
            continue
        stack, _, layer, part = name.removesuffix(".weight").split(".", 3)
        prefix = f"{stack}_l{int(layer) + 1}_"
        bias = tensors.get(name.replace(".weight", ".bias"), np.zeros(len(weight)))
        if part in NORMS:
            yield f"{prefix}{NORMS[part]}_ln_scale", weight[None]
            yield f"{prefix}{NORMS[part]}_ln_bias", bias[None]
            continue
        names = PARTS[part].split()
        for index, own in enumerate(names):
            yield prefix + own.replace("*", "W"), np.split(weight, len(names))[index].T
            yield prefix + own.replace("*", "b"), np.split(bias, len(names))[index][None]


def marian_options(model: dict[str, Any], tokens: int) -> dict[str, object]:
    return {
        "type": "transformer",
        "dim-vocabs": [tokens, tokens],
        "dim-emb": model["hidden_size"],
        "enc-depth": model["enc_layers"],
        "dec-depth": model["dec_layers"],
        "dec-cell": "ssru",
        "tied-embeddings-all": True,
        "transformer-decoder-autoreg": "rnn",
        "transformer-heads": model["heads"],
        "transformer-dim-ffn": model["transformer_ff"],
        "transformer-ffn-activation": "relu",
        "transformer-preprocess": "",
        "transformer-postprocess": "dan",
        "transformer-postprocess-emb": "d",
    }


def write(student: Path, folder: Path) -> MarianFiles:
    tensors, metadata = read_weights(student)
    model = json.loads(metadata["model"])
    if model.get("decoder_cell") != "ssru" or "shortlist" not in tensors:
        sys.exit(f"error: {student} is no released student")
    vocabulary = json.loads(metadata["vocabulary"])["src"]
    tokens, specials = vocabulary["tokens"], vocabulary["specials"]
    common, *candidates = token_lists(tensors["shortlist"])
    order = list(
        dict.fromkeys([specials["end"], specials["unknown"], *common, *range(len(tokens))])
    )
    # Its int8 kernels need a multiple of 8, so some rows follow that are never chosen.
    unused = -len(order) % 8
    weights = dict(layer_weights(tensors))
    weights["Wemb"] = np.pad(tensors["embeddings.weight"][order], ((0, unused), (0, 0)))
    bias = np.pad(tensors["generator.bias"][order], (0, unused), constant_values=-1e4)
    bias[0] = -1e4
    weights["decoder_ff_logit_out_b"] = bias[None]
    arrays: dict[str, Any] = {
        name: np.ascontiguousarray(values, np.float32) for name, values in weights.items()
    }
    options = yaml.safe_dump(marian_options(model, len(order) + unused))
    arrays["special:model.yml"] = np.frombuffer(options.encode() + b"\0", np.int8)

    files = MarianFiles(folder / "model.npz", folder / "vocab.txt", folder / "lex.s2t", len(common))
    np.savez(files.model, **arrays)
    fillers = (f"<unused{number}>" for number in range(unused))
    workloads.write_lines(files.vocabulary, [*(tokens[index] for index in order), *fillers])
    workloads.write_lines(
        files.shortlist,
        (
            f"{tokens[target]} {source} 0.1"
            for source, listed in zip(tokens, candidates, strict=True)
            for target in listed
        ),
    )
    return files
