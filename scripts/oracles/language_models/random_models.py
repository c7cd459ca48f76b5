"""A folder of each class of language model, with random weights and the chosen traits."""

import copy
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from oracles.language_models.chat_tokenizers import TOKENIZERS
from oracles.language_models.peer import LanguageModel

Settings = dict[str, Any]

# With this base, even small heads have frequencies in each band of llama3's and YaRN's rules.
ROPE_THETA = 100.0
LINEAR = {"rope_type": "linear", "factor": 3.0}
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}


def rope(scaling: Settings) -> Settings:
    """As Transformers 5 spells it."""
    return {"rope_parameters": {"rope_theta": ROPE_THETA, **scaling}}


def old_rope(scaling: Settings | None) -> Settings:
    """As Transformers 4 spells it, and so do most published files."""
    return {"rope_theta": ROPE_THETA, "rope_scaling": scaling}


def randomize(model: Any, tokenizer: Any, ends: Sequence[int]) -> None:
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if "norm" in name:
                parameter.normal_(1, 0.3)
            else:
                is_bias = name.endswith("bias")
                parameter.normal_(0, 0.3 if is_bias else 1.5 * parameter.shape[-1] ** -0.5)
        # So that answers are mostly readable, and end at different lengths.
        for index, row in enumerate(model.lm_head.weight):
            text = tokenizer.decode([index]) if index < len(tokenizer) else ""
            is_plain = text and text.isprintable() and "\ufffd" not in text
            if index in ends:
                row *= 1.5
            elif not is_plain or index in tokenizer.added_tokens_decoder:
                row *= 0.3


def make_model(
    kind: str, folder: Path, lines: Sequence[str], settings: Settings, seed: int = 1
) -> LanguageModel:
    """config.json spells `settings` as given. `extra_rows` are embeddings that have no token."""
    torch.manual_seed(seed)
    folder.mkdir(parents=True)
    tokens = TOKENIZERS[kind](folder, lines)
    settings = {"max_position_embeddings": 256, **settings}
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=tokens.count + settings.pop("extra_rows", 0),
        bos_token_id=tokens.start,
        eos_token_id=tokens.ends if len(tokens.ends) > 1 else tokens.ends[0],
        **copy.deepcopy(settings),
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    randomize(model, tokenizer, tokens.ends)
    model.to(config.dtype).save_pretrained(folder)

    saved = json.loads((folder / "config.json").read_text())
    if "rope_theta" in settings:
        for key in ("rope_parameters", "layer_types", "head_dim"):
            saved.pop(key, None)
    (folder / "config.json").write_text(json.dumps(saved | settings, indent=2) + "\n")
    return LanguageModel(folder)
