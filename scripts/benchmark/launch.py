"""Starts a peer's trainer in this process: python -m benchmark.launch eole|marian RECIPE."""

import sys
from unittest.mock import MagicMock


def train_eole(recipe: str) -> None:
    # Eole imports it for speech models, and its wheel needs CUDA.
    for name in ("torchaudio", "torchaudio.transforms"):
        sys.modules[name] = MagicMock(__spec__=MagicMock())
    from eole.bin.main import main

    sys.argv = ["eole", "train", "-config", recipe]
    main()


def train_marian(recipe: str) -> None:
    from pymarian import Trainer

    Trainer(f"--config {recipe}").train()


{"eole": train_eole, "marian": train_marian}[sys.argv[1]](sys.argv[2])
