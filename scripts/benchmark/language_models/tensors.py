"""Reads a safetensors file with NumPy alone, which has no bf16 of its own."""

import json
from pathlib import Path
from typing import Any

import numpy as np


def read_tensors(path: Path, prefix: str = "") -> dict[str, Any]:
    """Those whose names start with `prefix`, in fp32. Widening bf16 keeps every bit."""
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    tensors = {}
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name == "__metadata__" or not name.startswith(prefix):
            continue
        stored = data[start:][slice(*entry["data_offsets"])]
        if entry["dtype"] == "BF16":
            values = (stored.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        else:
            values = stored.view({"F32": np.float32}[entry["dtype"]])
        tensors[name] = np.asarray(values).reshape(entry["shape"])
    return tensors
