"""Writes a Transformers folder of SmolLM2's kind as GGUF in fp32. Arguments: both paths.

It runs in llama.cpp's environment, whose package lacks the project's own converter.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf

from benchmark.language_models.tensors import read_tensors


def add_tokenizer(writer: Any, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = {**tokenizer["model"]["vocab"], **added}
    tokens = sorted(ids, key=ids.__getitem__)
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in added else kinds.NORMAL for each in tokens])
    gguf.SpecialVocab(folder, load_merges=True, n_vocab=config["vocab_size"]).add_to_gguf(writer)


def interleaved(weight: Any, heads: int) -> Any:
    """llama.cpp rotates neighbouring columns of a head, and Transformers one from each half."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def main(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    rotary = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if config["model_type"] != "llama" or rotary.get("rope_type", "default") != "default":
        sys.exit("error: only a Llama without rotary scaling can be written as GGUF")
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    writer = gguf.GGUFWriter(output, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(rotary.get("rope_theta") or config["rope_theta"])
    add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    rotated = {"q_proj": heads, "k_proj": config["num_key_value_heads"]}
    for path in sorted(folder.glob("*.safetensors")):
        for name, tensor in read_tensors(path).items():
            count = rotated.get(name.split(".")[-2])
            theirs = names.get_name(name, try_suffixes=(".weight",))
            writer.add_tensor(theirs, interleaved(tensor, count) if count else tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


main(Path(sys.argv[1]), Path(sys.argv[2]))
