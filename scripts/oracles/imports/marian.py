"""Models of OPUS-MT's classes and layout, with random weights, saved by Transformers."""

import json
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import MarianConfig, MarianMTModel, MarianTokenizer

from oracles.imports.peer import Ids, Pair, learn_pieces

TAGS = [">>deu<<", ">>nld<<"]


def write_vocabulary(path: Path, pieces: list[str]) -> int:
    """As in OPUS-MT, the ids are not SentencePiece's, and <pad> was added last."""
    tokens = sorted(set(pieces))
    random.Random(1).shuffle(tokens)
    tokens = ["</s>", "<unk>", *tokens, "<pad>"]
    path.write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    return len(tokens)


def save_tokenizer(folder: Path, pairs: Sequence[Pair], size: int, is_joint: bool) -> list[int]:
    """Returns the sizes of the two vocabularies."""
    sources, targets = zip(*pairs, strict=True)
    source = learn_pieces(folder / "source.spm", sources, size) + TAGS
    target = learn_pieces(folder / "target.spm", targets, size - 4)
    if is_joint:
        sizes = [write_vocabulary(folder / "vocab.json", source + target)] * 2
    else:
        sizes = [
            write_vocabulary(folder / "vocab.json", source),
            write_vocabulary(folder / "target_vocab.json", target),
        ]
    names = ["source.spm", "target.spm", "vocab.json"] + ["target_vocab.json"] * (not is_joint)
    paths = [str(folder / name) for name in names]
    MarianTokenizer(*paths, separate_vocabs=not is_joint).save_pretrained(folder)
    return sizes


def make_model(sizes: list[int], width: int, layers: int, options: dict[str, Any]) -> Any:
    padding = sizes[1] - 1
    both = {"layers": layers, "ffn_dim": 4 * width, "attention_heads": max(2, width // 64)}
    config = {
        "vocab_size": sizes[0],
        "decoder_vocab_size": sizes[1],
        "d_model": width,
        "activation_function": "swish",
        "scale_embedding": True,
        "max_position_embeddings": 512 if width > 8 else 32,
        "pad_token_id": padding,
        "decoder_start_token_id": padding,
        **{f"{stack}_{key}": both[key] for stack in ("encoder", "decoder") for key in both},
    }
    model = MarianMTModel(MarianConfig(**{**config, **options}))
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if "embed_positions" not in name:
                parameter.normal_(name.endswith("norm.weight"), width**-0.5)
        model.model.decoder.embed_tokens.weight[padding] = 0
        model.final_logits_bias.normal_(0, 0.3)[0, padding] = 0
    return model


class Marian:
    def __init__(
        self,
        folder: Path,
        pairs: Sequence[Pair],
        size: int,
        form: str = "safetensors",
        width: int = 32,
        layers: int = 2,
        **options: Any,
    ) -> None:
        """`form` is safetensors, half for that in fp16, or zip or older for pytorch_model.bin."""
        self.path = folder
        folder.mkdir()
        is_joint = options.get("share_encoder_decoder_embeddings", True)
        model = make_model(save_tokenizer(folder, pairs, size, is_joint), width, layers, options)
        (model.half() if form == "half" else model).save_pretrained(folder)
        if form in ("zip", "older"):
            (folder / "model.safetensors").unlink()
            torch.save(
                model.state_dict(),
                folder / "pytorch_model.bin",
                _use_new_zipfile_serialization=form == "zip",
            )
        self.tokenizer = MarianTokenizer.from_pretrained(folder)
        self.model = MarianMTModel.from_pretrained(folder, dtype=torch.float32).eval()
        self.end: int = self.model.config.eos_token_id

    def ids(self, pair: Pair) -> Ids:
        encoded = self.tokenizer(pair[0], text_target=pair[1])
        start = self.model.config.decoder_start_token_id
        return {"source": encoded["input_ids"], "target": [start, *encoded["labels"][:-1]]}

    def logits(self, ids: Ids) -> torch.Tensor:
        source, target = torch.tensor([ids["source"]]), torch.tensor([ids["target"]])
        with torch.no_grad():
            return self.model(input_ids=source, decoder_input_ids=target).logits[0]

    def translate(self, line: str, length: int) -> dict[str, Any]:
        """Greedily, with the source position that each token's first head attends to most."""
        self.model.set_attn_implementation("eager")
        source = torch.tensor([self.tokenizer(line)["input_ids"]])
        found = self.model.generate(
            source,
            num_beams=1,
            max_new_tokens=length,
            bad_words_ids=[[self.model.config.pad_token_id]],
            forced_eos_token_id=None,
            output_attentions=True,
            return_dict_in_generate=True,
        )
        ids = [index for index in found.sequences[0, 1:].tolist() if index != self.end]
        rows = [step[-1][0, 0, 0] for step in found.cross_attentions[: len(ids)]]
        return {
            "source_tokens": source.size(1) - 1,
            "tokens": self.tokenizer.convert_ids_to_tokens(ids),
            "text": " ".join(self.tokenizer.decode(ids, use_source_tokenizer=False).split()),
            "attended": [int(row[:-1].argmax()) for row in rows],
            "attends_to_end": any(int(row.argmax()) == len(row) - 1 for row in rows),
        }
