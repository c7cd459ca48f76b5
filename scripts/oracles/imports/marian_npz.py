"""Models that Marian itself trains and runs. It gives no logits, only translations and scores."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from pymarian import Trainer, Translator

from oracles.toy_models import Pair, write_pairs

NPZ_VARIANTS = [
    "--vocabs source.yml target.yml",
    "--vocabs both.spm both.spm --dim-vocabs 40 40 --tied-embeddings-all",
    "--vocabs source.yml target.yml --tied-embeddings --transformer-ffn-activation relu",
]


def train_marian(folder: Path, pairs: Sequence[Pair], flags: str, width: int, layers: int) -> Path:
    """Long enough that a translation ends."""
    folder.mkdir()
    write_pairs(folder / "train", pairs)
    with contextlib.chdir(folder):
        Trainer(
            "--type transformer --model model.npz --train-sets train.src train.tgt --seed 1 "
            f"--enc-depth {layers} --dec-depth {layers} --dim-emb {width} --transformer-heads 2 "
            f"--transformer-dim-ffn {2 * width} --after-batches 600 --learn-rate 0.005 "
            f"--cpu-threads 1 --workspace 100 --quiet --no-restore-corpus {flags}"
        ).train()
    for path in folder.iterdir():
        if path.suffix in (".src", ".tgt") or path.name.endswith(
            ("optimizer.npz", "progress.yml", "npz.yml")
        ):
            path.unlink()
    return folder / "model.npz"


def marian_translations(model: Path, lines: Sequence[str]) -> list[tuple[str, float]]:
    """Greedy, each with its log-probability."""
    with contextlib.chdir(model.parent):
        translator = Translator(
            f"--config {model.name}.decoder.yml --beam-size 1 --n-best --allow-unk "
            "--max-length-factor 20 --cpu-threads 1 --workspace 100 --quiet"
        )
        fields = [translator.translate(line).split("|||") for line in lines]
    return [(each[1].strip(), float(each[-1])) for each in fields]
