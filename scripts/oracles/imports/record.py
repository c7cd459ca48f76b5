"""Trains a model for two steps in Eole or an early OpenNMT-py, and prints its answers as JSON.

python -m oracles.imports.record eole|1|2 OPTIONS, in a folder that `prepare` has filled, with pairs
as JSON on stdin. It is a process of its own, since the versions of OpenNMT-py share one name.
"""

import contextlib
import importlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import sentencepiece
import torch

CORPUS = {"path_src": "train.src", "path_tgt": "train.tgt"}
SUBWORDS = {"src_subword_model": "src.spm", "tgt_subword_model": "tgt.spm"}

# The model's path, its lists of tokens by side, and what gives its logits for a pair of ids.
Trained = tuple[str, dict[str, list[str]], Callable[[torch.Tensor, torch.Tensor], torch.Tensor]]


def run_module(module: str, arguments: str) -> None:
    sys.argv = [module, *arguments.split()]
    importlib.import_module(module).main()


def write_vocabularies() -> None:
    for side in ("src", "tgt"):
        pieces = sentencepiece.SentencePieceProcessor(model_file=f"{side}.spm")
        lines = (f"{pieces.id_to_piece(index)}\t1\n" for index in range(3, len(pieces)))
        Path(f"pieces.{side}").write_text("".join(lines))


def train_eole(name: str, options: str) -> Trained:
    # Eole imports it for speech models, and its wheel needs CUDA.
    for module in ("torchaudio", "torchaudio.transforms"):
        sys.modules[module] = MagicMock(__spec__=MagicMock())
    from eole.config.run import PredictConfig
    from eole.models.model import EncoderDecoderModel

    model = json.loads(options)
    recipe = {
        "data": {"corpus": {**CORPUS, "transforms": ["sentencepiece"]}},
        "src_vocab": "pieces.src",
        "tgt_vocab": "pieces.tgt",
        "share_vocab": model.get("share_embeddings", False),
        "transforms_configs": {"sentencepiece": SUBWORDS},
        "seed": 1,
        "model": model,
        "training": {
            "model_path": name,
            "train_steps": 2,
            "num_workers": 0,
            "bucket_size": 16,
            "param_init": 0.4,
            "learning_rate": 0.01,
        },
    }
    Path("recipe.yaml").write_text(json.dumps(recipe))
    run_module("eole.bin.main", "train -config recipe.yaml")
    settings = PredictConfig(model_path=[name], src="train.src", self_attn_backend="pytorch")
    loaded = EncoderDecoderModel.for_inference(settings, device_id=-1)[0].float().eval()

    def logits(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        hidden = loaded(source[None], target[None], torch.tensor([len(source)]))[0]
        return loaded.generator(hidden)[0]

    return f"{name}/step_2", json.loads(Path(name, "vocab.json").read_text()), logits


def train_opennmt_py(name: str, version: str, flags: str) -> Trained:
    from onmt.model_builder import build_base_model

    if version == "1":
        for side in ("src", "tgt"):
            lines = Path(f"train.{side}").read_text().splitlines()
            Path(f"cut.{side}").write_text(
                "".join(" ".join(cut(line, side)) + "\n" for line in lines)
            )
        run_module(
            "onmt.bin.preprocess", "-train_src cut.src -train_tgt cut.tgt -save_data cut -overwrite"
        )
        data = "-data cut"
    else:
        recipe = {
            "data": {"corpus": {**CORPUS, "transforms": ["sentencepiece", "filtertoolong"]}},
            "src_vocab": "pieces.src",
            "tgt_vocab": "pieces.tgt",
            **SUBWORDS,
        }
        Path("recipe.yaml").write_text(json.dumps(recipe))
        data = "-config recipe.yaml -bucket_size 16"
    common = "-train_steps 2 -seed 1 -batch_size 4 -optim adam -learning_rate 0.01 -param_init 0.4"
    run_module("onmt.bin.train", f"{data} -save_model {name} {common} {flags}")
    saved = torch.load(f"{name}_step_2.pt")
    loaded = build_base_model(saved["opt"], saved["vocab"], False, saved).eval()

    def logits(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        hidden, _ = loaded(
            source[:, None, None], target[:, None, None], torch.tensor([len(source)])
        )
        return loaded.generator[0](hidden)[:, 0]

    tokens = {side: saved["vocab"][side].base_field.vocab.itos for side in ("src", "tgt")}
    return f"{name}_step_2.pt", tokens, logits


def cut(line: str, side: str) -> list[str]:
    pieces: list[str] = sentencepiece.SentencePieceProcessor(model_file=f"{side}.spm").encode(
        line, out_type=str
    )
    return pieces


def main() -> None:
    toolkit, name, options = sys.argv[1:]
    pairs = json.load(sys.stdin)
    write_vocabularies()
    with contextlib.redirect_stdout(sys.stderr):
        trained = (
            train_eole(name, options)
            if toolkit == "eole"
            else train_opennmt_py(name, toolkit, options)
        )
    path, tokens, logits = trained

    def encode(line: str, side: str) -> list[int]:
        known = tokens[side]
        # With share_vocab, Eole cuts both sides with the source's model.
        model = "src" if tokens["src"] == tokens["tgt"] else side
        return [known.index(piece if piece in known else "<unk>") for piece in cut(line, model)]

    start, end = (tokens["tgt"].index(token) for token in ("<s>", "</s>"))
    answers: list[dict[str, Any]] = []
    for source, target in pairs:
        ids = {"source": encode(source, "src"), "target": [start, *encode(target, "tgt")]}
        with torch.no_grad():
            found = logits(torch.tensor(ids["source"]), torch.tensor([*ids["target"], end]))
        answers.append({"ids": ids, "logits": found.tolist()})
    print(json.dumps({"path": path, "end": end, "answers": answers}))


main()
