"""The base Transformer as one would write it in PyTorch: eager, with autocast and fused Adam."""

import itertools
import time
import warnings

import torch
from torch import nn

from gpu_check.workload import VOCABULARY, Pair

WIDTH = 512
PADDING, START, END = 1, 2, 3


def on_device(sentences: list[list[int]], device: str) -> torch.Tensor:
    rows = [torch.tensor(sentence) for sentence in sentences]
    return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PADDING).to(device)


def tokens_per_second(batches: list[list[Pair]], device: str, warm_up: int, steps: int) -> float:
    """Of target tokens with their end tokens. All batches are on the device beforehand."""
    table = nn.Embedding(VOCABULARY, WIDTH, device=device)
    nn.init.xavier_uniform_(table.weight)
    warnings.filterwarnings("ignore", "enable_nested_tensor")  # That is for inference.
    layers = nn.Transformer(WIDTH, batch_first=True, norm_first=True, device=device)
    angles = torch.arange(64)[:, None] / 10000 ** (torch.arange(0, WIDTH, 2) / WIDTH)
    positions = torch.stack([angles.sin(), angles.cos()], 2).flatten(1).to(device)
    optimizer = torch.optim.Adam([table.weight, *layers.parameters()], lr=1e-4, fused=True)
    has_bf16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)

    def embed(ids: torch.Tensor) -> torch.Tensor:
        return nn.functional.dropout(table(ids) * WIDTH**0.5 + positions[: ids.size(1)], 0.1)

    def train(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        length = target.size(1) - 1
        with torch.autocast(device, torch.bfloat16, enabled=has_bf16):
            hidden = layers(
                embed(source),
                embed(target[:, :-1]),
                tgt_mask=nn.Transformer.generate_square_subsequent_mask(length, device=device),
                tgt_is_causal=True,
                src_key_padding_mask=source == PADDING,
                memory_key_padding_mask=source == PADDING,
            )
            loss = nn.functional.cross_entropy(
                nn.functional.linear(hidden, table.weight).flatten(0, 1),
                target[:, 1:].flatten(),
                ignore_index=PADDING,
                label_smoothing=0.1,
            )
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    # As for onmt-train: it would compile a plan for each shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    chosen = list(itertools.islice(itertools.cycle(batches), warm_up + steps))
    tensors = [
        (
            on_device([source for source, _ in batch], device),
            on_device([[START, *target, END] for _, target in batch], device),
        )
        for batch in chosen
    ]
    for source, target in tensors[:warm_up]:
        train(source, target).item()
    start = time.monotonic()
    for source, target in tensors[warm_up:]:
        loss = train(source, target)
    loss.item()
    tokens = sum(len(target) + 1 for batch in chosen[warm_up:] for _, target in batch)
    return tokens / (time.monotonic() - start)
