"""Checkpoints from two steps of OpenNMT-py's own training."""

import contextlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pyonmttok
import torch
from onmt.bin import build_vocab, train
from onmt.inputters.text_utils import numericalize
from onmt.model_builder import load_test_model
from onmt.transforms import get_transforms_cls, make_transforms

from oracles.imports.peer import Ids, Pair, learn_pieces
from oracles.toy_models import write_pairs

# Each gives a recipe's keys, and those of its corpus.
CODINGS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "sentencepiece": (
        {"src_subword_model": "src.spm", "tgt_subword_model": "tgt.spm"},
        {"transforms": ["sentencepiece", "filtertoolong"]},
    ),
    "bpe": (
        {"src_subword_model": "merges.txt", "tgt_subword_model": "merges.txt"},
        {"transforms": ["normalize", "bpe"], "src_lang": "en", "tgt_lang": "de", "penn": False},
    ),
    "onmt_tokenize": (
        {
            f"{side}_{key}": value
            for side in ("src", "tgt")
            for key, value in {
                "subword_model": "merges.txt",
                "subword_type": "bpe",
                "onmttok_kwargs": "{'mode': 'aggressive', 'joiner_annotate': True}",
            }.items()
        },
        {"transforms": ["onmt_tokenize"]},
    ),
    "tags": (
        {
            "src_subword_model": "src.spm",
            "tgt_subword_model": "tgt.spm",
            "decoder_start_token": "</s>",
        },
        {
            "transforms": ["sentencepiece", "prefix", "suffix"],
            "src_prefix": "<2de>",
            "tgt_prefix": "<de>",
            "src_suffix": "</s>",
            "tgt_suffix": "<done>",
        },
    ),
}


def prepare(folder: Path, pairs: Sequence[Pair], size: int) -> None:
    folder.mkdir()
    files = write_pairs(folder / "train", pairs)
    learner = pyonmttok.BPELearner(symbols=size)
    for file, lines in zip(files, zip(*pairs, strict=True), strict=True):
        learn_pieces(folder / f"{file.suffix[1:]}.spm", lines, size)
        learner.ingest_file(str(file))
    learner.learn(str(folder / "merges.txt"))


class OpennmtPy:
    def __init__(self, folder: Path, name: str, coding: str, flags: str) -> None:
        """`folder` is from prepare. The checkpoint names its files relative to that."""
        self.path = folder / f"{name}_step_2.pt"
        options, self.corpus = CODINGS[coding]
        shared = "-share_vocab" in flags
        recipe = {
            "data": {"corpus": {"path_src": "train.src", "path_tgt": "train.tgt", **self.corpus}},
            "save_data": "data",
            "src_vocab": f"{coding}.{shared}.src",
            "tgt_vocab": f"{coding}.{shared}.tgt",
            "share_vocab": shared,
            **options,
        }
        with contextlib.chdir(folder):
            Path("recipe.yaml").write_text(json.dumps(recipe))
            if not Path(recipe["src_vocab"]).exists():
                counting = build_vocab._get_parser().parse_known_args(
                    ["-config", "recipe.yaml", "-n_sample", "-1"]
                )
                build_vocab.build_vocab_main(counting[0])
            words = (
                f"-config recipe.yaml -save_model {name} -train_steps 2 -seed 1 -num_workers 0 "
                f"-bucket_size 16 -batch_size 4 -learning_rate 0.01 -param_init 0.4 {flags}"
            )
            train.train(train._get_parser().parse_args(words.split()))
            self.load(Path(self.path.name))

    def load(self, path: Path) -> None:
        # Its loader looks only for the numbered files that its converters write.
        weights, shard = path.with_suffix(".safetensors"), path.with_suffix(".00.safetensors")
        if weights.exists():
            shutil.copy(weights, shard)
        options = SimpleNamespace(world_size=1, gpu=-1, gpu_ranks=[], precision="fp32")
        self.vocabularies, self.model, trained = load_test_model(options, model_path=str(path))
        shard.unlink(missing_ok=True)
        names = [name for name in self.corpus["transforms"] if name != "filtertoolong"]
        made = make_transforms(trained, get_transforms_cls(names), self.vocabularies)
        self.transforms = [made[name] for name in names]
        self.end: int = self.vocabularies["tgt"]["</s>"]

    def ids(self, pair: Pair) -> Ids:
        tokens = {"src": pair[0].split(" "), "tgt": pair[1].split(" ")}
        for transform in self.transforms:
            tokens = transform.apply(tokens, is_train=False, corpus_name="corpus")
        texts = {side: {side: " ".join(tokens[side])} for side in ("src", "tgt")}
        numbers = numericalize(self.vocabularies, texts)
        return {"source": numbers["src"]["src_ids"], "target": numbers["tgt"]["tgt_ids"][:-1]}

    def logits(self, ids: Ids) -> torch.Tensor:
        source = torch.tensor(ids["source"])[None, :, None]
        target = torch.tensor([*ids["target"], self.end])[None, :, None]
        with torch.no_grad():
            hidden, _ = self.model(source, target, torch.tensor([len(ids["source"])]))
            return self.model.generator(hidden)[0]
