"""Records OpenNMT-py's logits and gradients for weights that both toolkits can work out alone."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyonmttok
import torch
from onmt.model_builder import build_base_model
from onmt.opts import train_opts
from onmt.utils.parse import ArgumentParser

FIXTURE = Path("tests/fixtures/opennmt-py-models.json")
TOKENS = ["<unk>", "<blank>", "<s>", "</s>", *"abcdefgh"]
PADDING, START, END = 1, 2, 3
PAIRS = [([4, 9, 5], [6, 7, 11, 4]), ([8], [10]), ([5, 6, 7, 11, 10, 9, 4], [9, 8])]

RNN = "-hidden_size 20 -src_word_vec_size 12 -tgt_word_vec_size 14"
TRANSFORMER = (
    "-encoder_type transformer -decoder_type transformer -self_attn_type scaled-dot "
    "-hidden_size 24 -word_vec_size 24 -heads 3 -transformer_ff 40"
)
ABSOLUTE = f"{TRANSFORMER} -position_encoding"
TIED = "-share_vocab -share_embeddings -share_decoder_embeddings"
VARIANTS = [
    "",
    f"{RNN} -encoder_type brnn -layers 3 -bridge",
    f"{RNN} -rnn_type GRU -bridge -global_attention mlp",
    f"{RNN} -rnn_type GRU -encoder_type brnn -input_feed 0 -global_attention dot",
    f"{RNN} -layers 1 -global_attention none -position_encoding",
    f"-hidden_size 16 -word_vec_size 16 -input_feed 0 -global_attention mlp {TIED}",
    ABSOLUTE,
    f"{ABSOLUTE} -add_qkvbias -add_ffnbias {TIED}",
    f"{ABSOLUTE} -position_encoding_type SinusoidalConcat -enc_layers 1 -dec_layers 3",
    f"{ABSOLUTE} -layer_norm rms -norm_eps 0.01",
    f"{ABSOLUTE} -pos_ffn_activation_fn gelu",
    f"{ABSOLUTE} -pos_ffn_activation_fn gated-gelu -add_ffnbias",
    f"{ABSOLUTE} -pos_ffn_activation_fn silu",
    f"{TRANSFORMER} -max_relative_positions 2",
    f"{TRANSFORMER} -max_relative_positions -1",
    f"{TRANSFORMER} -max_relative_positions -1 -rotary_interleave -rotary_theta 100",
    f"{TRANSFORMER} -max_relative_positions -1 -rotary_dim 4",
]

# One of our parameters, as views of theirs that are stacked by rows.
Parts = tuple[str, list[torch.Tensor]]
Tensors = dict[str, torch.Tensor]


def hash32(value: torch.Tensor) -> torch.Tensor:
    value = value & 0xFFFFFFFF
    value = ((value ^ (value >> 16)) * 0x7FEB352D) & 0xFFFFFFFF
    value = ((value ^ (value >> 15)) * 0x846CA68B) & 0xFFFFFFFF
    return value ^ (value >> 16)


def pattern(name: str, count: int) -> torch.Tensor:
    """Numbers in [-1, 1), as tests/model/opennmt_py_test.cpp makes them."""
    seed = torch.tensor(0)
    for byte in name.encode():
        seed = hash32(seed + byte)
    return hash32(seed + torch.arange(count)).double() / 2**31 - 1


def layer(ours: str, theirs: list[str], tensors: Tensors) -> Iterator[Parts]:
    for kind in ("weight", "bias"):
        if f"{theirs[0]}.{kind}" in tensors:
            yield f"{ours}.{kind}", [tensors[f"{name}.{kind}"] for name in theirs]


def transformer_parts(options: Any, tensors: Tensors) -> Iterator[Parts]:
    stacks = [
        ("encoder", "encoder.transformer", options.enc_layers, "layer_norm"),
        ("decoder", "decoder.transformer_layers", options.dec_layers, "layer_norm_1"),
    ]
    for stack, prefix, depth, first_norm in stacks:
        projections = ["linear_query", "linear_keys", "linear_values"]
        names = {
            "self_attention.norm": [first_norm],
            "self_attention.query_key_value": [f"self_attn.{name}" for name in projections],
            "self_attention.output": ["self_attn.final_linear"],
            "self_attention.distances": ["self_attn.relative_positions_embeddings"],
            "cross_attention.norm": ["layer_norm_2"],
            "cross_attention.query": ["context_attn.linear_query"],
            "cross_attention.key_value": [f"context_attn.{name}" for name in projections[1:]],
            "cross_attention.output": ["context_attn.final_linear"],
            "feed_forward.norm": ["feed_forward.layer_norm"],
            "feed_forward.inner": ["feed_forward.w_1"],
            "feed_forward.outer": ["feed_forward.w_2"],
            "feed_forward.factor": ["feed_forward.w_3"],
        }
        for index in range(depth):
            for ours, theirs in names.items():
                full = [f"{prefix}.{index}.{name}" for name in theirs]
                yield from layer(f"{stack}.layers.{index}.{ours}", full, tensors)
        yield from layer(f"{stack}.norm", [f"{stack}.layer_norm"], tensors)


def cell_parts(ours: str, theirs: str, tensors: Tensors, inputs: int | None) -> Iterator[Parts]:
    """`theirs` has a gap for the tensor's name. Columns past `inputs` are for input feeding."""
    if theirs.format("weight_ih") not in tensors:
        return
    weight = tensors[theirs.format("weight_ih")]
    yield f"{ours}.input.weight", [weight[:, :inputs]]
    if inputs is not None and weight.size(1) > inputs:
        yield f"{ours}.feed.weight", [weight[:, inputs:]]
    yield f"{ours}.input.bias", [tensors[theirs.format("bias_ih")]]
    yield f"{ours}.state.weight", [tensors[theirs.format("weight_hh")]]
    yield f"{ours}.state.bias", [tensors[theirs.format("bias_hh")]]


def rnn_parts(options: Any, tensors: Tensors) -> Iterator[Parts]:
    for index in range(options.enc_layers):
        ours, theirs = f"encoder.layers.{index}", f"encoder.rnn.{{}}_l{index}"
        yield from cell_parts(ours, theirs, tensors, None)
        yield from cell_parts(f"{ours}.reverse", f"{theirs}_reverse", tensors, None)
        inputs = options.tgt_word_vec_size if index == 0 else None
        for theirs in (f"decoder.rnn.layers.{index}.{{}}", f"decoder.rnn.{{}}_l{index}"):
            yield from cell_parts(f"decoder.layers.{index}", theirs, tensors, inputs)
    if options.global_attention == "general":
        yield "decoder.attention.key.weight", [tensors["decoder.attn.linear_in.weight"].t()]
    names = {
        "encoder.bridge.hidden": "encoder.bridge.0",
        "encoder.bridge.cell": "encoder.bridge.1",
        "decoder.attention.key": "decoder.attn.linear_context",
        "decoder.attention.query": "decoder.attn.linear_query",
        "decoder.attention.score": "decoder.attn.v",
        "decoder.attention.output": "decoder.attn.linear_out",
    }
    for ours, theirs in names.items():
        yield from layer(ours, [theirs], tensors)


def our_parts(options: Any, tensors: Tensors) -> Iterator[Parts]:
    """`tensors` lists a tied table once, under its first name."""
    for stack in ("encoder", "decoder"):
        ours = "embeddings" if options.share_embeddings else f"{stack}.embeddings"
        yield from layer(ours, [f"{stack}.embeddings.make_embedding.emb_luts.0"], tensors)
    yield from layer("generator", ["generator"], tensors)
    is_transformer = options.decoder_type == "transformer"
    yield from (transformer_parts if is_transformer else rnn_parts)(options, tensors)


def build(flags: str, source: list[str], target: list[str]) -> tuple[Any, Any]:
    parser = ArgumentParser()
    train_opts(parser)
    options = parser.parse_args(["-data", "none", "-src_vocab", "none", *flags.split()])
    ArgumentParser.update_model_opts(options)
    ArgumentParser.validate_model_opts(options)
    vocabularies = {"src": pyonmttok.build_vocab_from_tokens(source)}
    vocabularies["tgt"] = (
        vocabularies["src"] if target == source else pyonmttok.build_vocab_from_tokens(target)
    )
    model = build_base_model(options, vocabularies)
    return options, model.eval()


def padded(rows: list[list[int]]) -> torch.Tensor:
    tensors = [torch.tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, True, PADDING).unsqueeze(2)


def record(flags: str) -> dict[str, Any]:
    options, model = build(flags, TOKENS, TOKENS)
    spread = 0.1 if not flags else 0.4
    parameters = dict(model.named_parameters())
    filled = 0
    for name, parts in our_parts(options, {name: p.data for name, p in parameters.items()}):
        shape = torch.cat(parts).shape
        values = pattern(name, shape.numel()).view(shape) * spread + name.endswith("norm.weight")
        for part, rows in zip(parts, values.chunk(len(parts)), strict=True):
            filled += part.copy_(rows).numel()
    assert filled == sum(parameter.numel() for parameter in parameters.values()), flags

    targets = padded([[START, *target, END] for _, target in PAIRS])
    lengths = torch.tensor([len(source) for source, _ in PAIRS])
    hidden, attention = model(padded([source for source, _ in PAIRS]), targets, lengths)
    gold = targets[:, 1:, 0]
    logits = model.generator(hidden)[gold != PADDING]
    torch.nn.functional.cross_entropy(logits, gold[gold != PADDING], reduction="sum").backward()
    gradients = {}
    for name, parts in our_parts(options, {name: p.grad for name, p in parameters.items()}):
        flat = torch.cat(parts).flatten().double()
        gradients[name] = round(float(flat @ pattern(name, flat.numel())), 5)
    rounded = [round(logit, 6) for logit in logits.flatten().tolist()]
    result = {"flags": flags, "spread": spread, "logits": rounded, "gradients": gradients}
    if "std" in attention:
        # With input feeding, the steps come first.
        is_stacked = options.decoder_type == "rnn" and options.input_feed
        by_pair = attention["std"].transpose(0, 1) if is_stacked else attention["std"]
        result["attended"] = by_pair[0, : len(PAIRS[0][1])].argmax(1).tolist()
    return result


def write_fixture() -> None:
    """A gradient is stored as its product with the pattern of its weights."""
    variants = ",\n".join(json.dumps(record(flags)) for flags in VARIANTS)
    head = json.dumps({"vocabulary": len(TOKENS), "pairs": PAIRS})[:-1]
    FIXTURE.write_text(f'{head}, "variants": [\n{variants}\n]}}\n')
    print(f"Wrote {FIXTURE}")


if __name__ == "__main__":
    write_fixture()
