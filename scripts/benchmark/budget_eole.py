"""Trains Eole for a given time, with the help that a careful user would give it.

It gets subwords of a modest size, a tuned malloc, and a cosine schedule whose length is fitted to
the time by a trial run. Neither the subwords nor the trial count against its time.
"""

import re
from datetime import datetime
from pathlib import Path
from typing import Any

import sentencepiece
import yaml

from benchmark import peers, workloads
from benchmark.runs import PROGRAMS, Finished, run
from benchmark.speed import KEEP_PAGES

SUBWORDS = 9000
TRIAL_STEPS = 40


def eole_recipe(ours: dict[str, Any], steps: int) -> dict[str, Any]:
    """The shape of `transformer-tiny`. It has no dropout, since it will make few passes."""
    prepared = f"{ours['save_model']}_data"
    subwords = f"{prepared}.subwords.model"
    return {
        "data": {"corpus": ours["data"]["corpus"]},
        "transforms": ["sentencepiece", "filtertoolong"],
        "transforms_configs": {
            "sentencepiece": {"src_subword_model": subwords, "tgt_subword_model": subwords}
        },
        "src_vocab": f"{prepared}.pieces",
        "share_vocab": True,
        "seed": ours["seed"],
        "report_every": TRIAL_STEPS // 4,
        "model": {
            "architecture": "transformer",
            "layers": 4,
            "hidden_size": 128,
            "transformer_ff": 256,
            "heads": 4,
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {
                "word_vec_size": 128,
                "position_encoding_type": "SinusoidalInterleaved",
            },
        },
        "training": {
            "model_path": ours["save_model"],
            "train_steps": steps,
            "save_checkpoint_steps": steps,
            "optim": "adam",
            "adam_beta2": 0.98,
            "decay_method": "cosine",
            "learning_rate": 0.003,
            "warmup_steps": steps // 6,
            "max_grad_norm": 1,
            "dropout": [0],
            "attention_dropout": [0],
            "label_smoothing": 0.1,
            "normalization": "tokens",
            "param_init_method": "xavier_uniform",
            "batch_type": "tokens",
            "batch_size": 2048,
            "bucket_size": 32768,
            "num_workers": 0,
            "compute_dtype": "fp32",
            "use_amp": False,
            "log_attention_entropy": False,
            "self_attn_backend": "pytorch",
        },
    }


def write_pieces(prepared: str) -> None:
    """Without counts, since Eole cannot read a count after a piece that is a no-break space."""
    model = sentencepiece.SentencePieceProcessor(model_file=f"{prepared}.subwords.model")
    pieces = (model.id_to_piece(index) for index in range(model.get_piece_size()))
    workloads.write_lines(Path(f"{prepared}.pieces"), pieces)


def seconds_per_step(log: str) -> float:
    reports = [
        (datetime.fromisoformat(time).timestamp(), int(step))
        for time, step in re.findall(r"\[([\d :,-]+) INFO\] Step +(\d+)/", log)
    ]
    (start, first), (end, last) = reports[0], reports[-1]
    return (end - start) / (last - first)


def train(recipe: Path, seconds: float) -> tuple[Finished, int]:
    """Trains on the corpus of our recipe into its `save_model`. Also gives the number of steps."""
    sizes = ["-learn_subwords_size", SUBWORDS, "-learn_subwords_sample", "5MiB"]
    run([PROGRAMS / "onmt-preprocess", "-config", recipe, *sizes])
    ours = yaml.safe_load(recipe.read_text())
    write_pieces(f"{ours['save_model']}_data")
    trial = peers.launch("eole", eole_recipe(ours, TRIAL_STEPS), KEEP_PAGES)
    step = seconds_per_step(trial.log)
    steps = TRIAL_STEPS + int((seconds - trial.seconds) / step)
    return peers.launch("eole", eole_recipe(ours, steps), KEEP_PAGES), steps
