"""Writes a folder like that of nllb-200-distilled-600M, with random weights. Argument: its path."""

import json
import sys
from itertools import product
from pathlib import Path

import tokenizers
import torch
import transformers
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from benchmark import workloads

PIECES = 256_001
ROWS = 256_206


def save_tokenizer(folder: Path) -> None:
    """BPE that is learned from Multi30k, and filled up with pairs of Chinese characters."""
    learner = tokenizers.SentencePieceBPETokenizer()
    learner.train(
        [str(workloads.RAW / f"train.{end}") for end in ("en", "de")],
        special_tokens=["<s>", "<pad>", "</s>", "<unk>"],
        show_progress=False,
    )
    learned = json.loads(learner.to_str())["model"]
    characters = [chr(0x4E00 + index) for index in range(512)]
    pieces = [*learned["vocab"], *characters]
    pairs = list(product(characters, repeat=2))[: PIECES - len(pieces)]
    transformers.NllbTokenizer(
        vocab={piece: index for index, piece in enumerate([*pieces, *map("".join, pairs)])},
        merges=[*map(tuple, learned["merges"]), *pairs],
        additional_special_tokens=FAIRSEQ_LANGUAGE_CODES,
    ).save_pretrained(folder)


def main(folder: Path) -> None:
    save_tokenizer(folder)
    both = {"layers": 12, "ffn_dim": 4096, "attention_heads": 16}
    sizes = {f"{stack}_{key}": both[key] for stack in ("encoder", "decoder") for key in both}
    config = transformers.M2M100Config(vocab_size=ROWS, d_model=1024, **sizes)
    config.save_pretrained(folder)
    model = transformers.M2M100ForConditionalGeneration(config)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")


main(Path(sys.argv[1]))
