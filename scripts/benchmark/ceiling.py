"""A Transformer's matrix operations, and how fast this processor multiplies its layers' shapes."""

import json
from pathlib import Path

from benchmark import workloads
from benchmark.runs import Timing, events, run

ROWS = (256, 3584)

Matrix = tuple[int, int]  # Inputs and outputs.


def widths(workload: str) -> tuple[int, int, int]:
    """Of the model, its feed-forward layers and its vocabulary."""
    options = workloads.options(workload)
    vocabulary = len(workloads.read_lines(Path(options["src_vocab"])))
    return options["hidden_size"], options["transformer_ff"], vocabulary


def operations_per_target_token(workload: str, source_per_target: float) -> float:
    """Six for each weight of a linear layer that a token meets. Attention itself is left out."""
    options = workloads.options(workload)
    width, wide, vocabulary = widths(workload)
    square, feed_forward = width * width, 2 * width * wide
    encoder_layers: int = options["enc_layers"]
    decoder_layers: int = options["dec_layers"]
    source = encoder_layers * (4 * square + feed_forward) + decoder_layers * 2 * square
    target = decoder_layers * (6 * square + feed_forward) + vocabulary * width
    return 6 * (source * source_per_target + target)


def fastest_products(layers: list[Matrix], output: Matrix, dtype: str) -> dict[str, float]:
    """For our kernel and for oneDNN, the most GFLOP/s that any one matrix's product reaches."""
    shapes = [(rows, *layer) for rows in ROWS for layer in layers] + [(ROWS[0], *output)]
    finished = run(["build/tools/product-speed", dtype, *(n for shape in shapes for n in shape)])
    speeds = [
        product for line in finished.stdout.splitlines() for product in json.loads(line).values()
    ]
    return {name: max(speed[name] for speed in speeds) for name in speeds[0]}


def peak_gigaflops() -> float:
    """Of fp32 multiply-adds that touch no memory, on all threads."""
    return float(run(["build/tools/product-speed", "peak"]).stdout)


def gigaflops(workload: str, dtype: str) -> dict[str, float]:
    width, wide, vocabulary = widths(workload)
    layers = [(width, width), (width, 3 * width), (width, wide), (wide, width)]
    return fastest_products(layers, (width, vocabulary), dtype)


def reached_gigaflops(workload: str, timing: Timing) -> float:
    """Of the run of ours that has just ended, with that timing."""
    reports = events("train")[1:]
    source, target = (sum(line[key] for line in reports) for key in ("src_tokens", "tgt_tokens"))
    return timing.tokens_per_s * operations_per_target_token(workload, source / target) / 1e9
