"""The matrix operations that a step of SmolLM2-135M needs, and the ceiling for their speed."""

import sys
from pathlib import Path

import tokenizers

from benchmark import ceiling
from benchmark.language_models.common import MODEL
from benchmark.runs import run

LAYERS, WIDTH, WIDE, KEYS, VOCABULARY = 30, 576, 1536, 192, 49152
# The inputs and outputs of a layer's matrices.
MATRICES = [(WIDTH, WIDTH + 2 * KEYS), (WIDTH, WIDTH), (WIDTH, WIDE), (WIDTH, WIDE), (WIDE, WIDTH)]


def shared_tokens(folder: Path) -> int:
    """How many tokens every prompt has before its source."""
    path = folder / "prompt.txt"
    run([sys.executable, "-m", "benchmark.language_models.chat", MODEL, path])
    start = path.read_text(encoding="utf-8").partition("{src}")[0].rstrip()
    return len(tokenizers.Tokenizer.from_pretrained(MODEL).encode(start))


def of_step(mode: str, tokens: int, answer_tokens: int) -> int:
    """A frozen weight has no gradient, so it takes four and not six. Adapters are left out."""
    layer = sum(inputs * outputs for inputs, outputs in MATRICES)
    weights_met = tokens * LAYERS * layer + answer_tokens * WIDTH * VOCABULARY
    return (4 if mode == "lora" else 6) * weights_met


def ceiling_gigaflops() -> float:
    return max(ceiling.fastest_products(MATRICES, (WIDTH, VOCABULARY), "fp32").values())
