"""Writes the smallest files of each kind, for the readers' tests and as the fuzzer's seeds."""

import argparse
import pickle
from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import save_file

FOLDER = Path("tests/fuzz/seeds/foreign")


def write_seeds() -> None:
    FOLDER.mkdir(exist_ok=True)
    table = torch.arange(12.0).view(3, 4)
    tensors = OrderedDict(view=table[1:, 1:].t(), half=torch.ones(2).half())
    torch.save(tensors, FOLDER / "zip.pt")
    torch.save(tensors, FOLDER / "older.pt", _use_new_zipfile_serialization=False)
    save_file({"table": table}, FOLDER / "table.safetensors")
    shared = ["é", -70000, 2**40, -(2**40), 0.25]
    data = argparse.Namespace(a=shared, b=OrderedDict(c=(shared, None, True)))
    for protocol in (2, 4):
        (FOLDER / f"protocol-{protocol}.pickle").write_bytes(pickle.dumps(data, protocol))
