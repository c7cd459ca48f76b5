"""Writes a Transformers folder of a Mistral with random bf16 weights, in little memory and time."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path

import huggingface_hub
import numpy as np

from benchmark.language_models.common import MODEL

BLOCK = 1_000_003  # The random numbers that are tiled. A prime, so that no two rows are alike.

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Mistral:
    """Under the keys of config.json. The defaults are those of Mistral-7B."""

    num_hidden_layers: int = 32
    hidden_size: int = 4096
    intermediate_size: int = 14336
    num_attention_heads: int = 32
    num_key_value_heads: int = 8
    head_dim: int = 128
    vocab_size: int = 32000

    def shards(self) -> list[Shapes]:
        """One for each layer, and one for the rest."""
        width, wide = self.hidden_size, self.intermediate_size
        queries = self.num_attention_heads * self.head_dim
        keys = self.num_key_value_heads * self.head_dim
        layer: Shapes = {
            "input_layernorm": (width,),
            "self_attn.q_proj": (queries, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.o_proj": (width, queries),
            "post_attention_layernorm": (width,),
            "mlp.gate_proj": (wide, width),
            "mlp.up_proj": (wide, width),
            "mlp.down_proj": (width, wide),
        }
        rest: Shapes = {
            "model.embed_tokens.weight": (self.vocab_size, width),
            "model.norm.weight": (width,),
            "lm_head.weight": (self.vocab_size, width),
        }
        layers = [
            {f"model.layers.{index}.{name}.weight": shape for name, shape in layer.items()}
            for index in range(self.num_hidden_layers)
        ]
        return [*layers, rest]

    def parameters(self) -> int:
        return sum(math.prod(shape) for shard in self.shards() for shape in shard.values())


def write_config(model: Mistral, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "architectures": ["MistralForCausalLM"],
        "model_type": "mistral",
        **asdict(model),
        "hidden_act": "silu",
        "max_position_embeddings": 32768,
        "rms_norm_eps": 1e-5,
        "rope_theta": 1e6,
        "sliding_window": None,
        "tie_word_embeddings": False,
        "torch_dtype": "bfloat16",
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2))


def write_tokenizer(size: int, folder: Path) -> None:
    """SmolLM2's with its chat format, as it was when it had learned `size` tokens."""
    tokenizer, config = (
        json.loads(Path(huggingface_hub.hf_hub_download(MODEL, name)).read_text(encoding="utf-8"))
        for name in ("tokenizer.json", "tokenizer_config.json")
    )
    model = tokenizer["model"]
    model["vocab"] = {token: index for token, index in model["vocab"].items() if index < size}
    model["merges"] = [each for each in model["merges"] if each.replace(" ", "") in model["vocab"]]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps({**config, "vocab_size": size}))


def write_weights(model: Mistral, folder: Path) -> None:
    random = np.random.default_rng(1)
    normal = random.normal(0, 0.02, BLOCK).astype(np.float32)
    block = (normal.view(np.uint32) >> 16).astype(np.uint16)
    gains = np.full(BLOCK, 0x3F80, np.uint16)  # 1 in bf16.
    shards = model.shards()
    files = {}
    for number, shapes in enumerate(shards, 1):
        path = folder / f"model-{number:05}-of-{len(shards):05}.safetensors"
        entries, end = {}, 0
        for name, shape in shapes.items():
            start, end = end, end + 2 * math.prod(shape)
            entries[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
            files[name] = path.name
        header = json.dumps({"__metadata__": {"format": "pt"}, **entries}).encode()
        header += b" " * (-len(header) % 8)
        with path.open("wb") as file:
            file.write(len(header).to_bytes(8, "little") + header)
            for shape in shapes.values():
                tile = np.roll(block, random.integers(BLOCK)) if len(shape) == 2 else gains
                for left in range(math.prod(shape), 0, -BLOCK):
                    file.write(tile[:left].data)
    index = {"metadata": {"total_size": 2 * model.parameters()}, "weight_map": files}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def write_model(model: Mistral, folder: Path) -> None:
    write_config(model, folder)
    write_tokenizer(model.vocab_size, folder)
    write_weights(model, folder)
