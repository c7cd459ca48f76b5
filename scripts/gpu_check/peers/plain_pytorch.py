"""Trains the base Transformer as one would write it in PyTorch, with autocast and fused Adam.

Arguments: the device, eager or compiled, and TOKENS:STEPS for each batch size.
"""

import itertools
import sys
import time
import warnings
from collections.abc import Callable

import torch
import torch.fx.experimental._config
from torch import nn

from gpu_check import workload
from gpu_check.peers import answer
from gpu_check.peers.pytorch_device import need_device
from gpu_check.workload import END, FEED_FORWARD, HEADS, LAYERS, PADDING, START, VOCABULARY, WIDTH

# Takes sources and targets, both [batch, time], makes an update, and returns the loss.
Step = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def smoothed_loss(hidden: torch.Tensor, table: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    logits = nn.functional.linear(hidden, table)
    return nn.functional.cross_entropy(logits, ids, ignore_index=PADDING, label_smoothing=0.1)


def make_step(device: str, uses_bf16: bool, is_compiled: bool) -> Step:
    table = nn.Embedding(VOCABULARY, WIDTH, device=device)
    nn.init.xavier_uniform_(table.weight)
    warnings.filterwarnings("ignore", "enable_nested_tensor")  # That is for inference.
    model = nn.Transformer(
        WIDTH, HEADS, LAYERS, LAYERS, FEED_FORWARD, batch_first=True, norm_first=True, device=device
    )
    angles = torch.arange(64)[:, None] / 10000 ** (torch.arange(0, WIDTH, 2) / WIDTH)
    positions = torch.stack([angles.sin(), angles.cos()], 2).flatten(1).to(device)
    optimizer = torch.optim.Adam([table.weight, *model.parameters()], lr=1e-4, fused=True)
    loss_of = smoothed_loss
    if is_compiled:
        # Equal layers share their code, so this compiles much sooner than the whole model.
        # With fullgraph, what cannot be compiled is an error and does not run eagerly.
        torch.fx.experimental._config.use_duck_shape = False
        for layers in (model.encoder.layers, model.decoder.layers):
            for index, layer in enumerate(layers):
                layers[index] = torch.compile(layer, dynamic=True, fullgraph=True)
        loss_of = torch.compile(smoothed_loss, dynamic=True, fullgraph=True)

    def embed(ids: torch.Tensor) -> torch.Tensor:
        return nn.functional.dropout(table(ids) * WIDTH**0.5 + positions[: ids.size(1)], 0.1)

    def step(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        length = target.size(1) - 1
        with torch.autocast(device, torch.bfloat16, enabled=uses_bf16):
            hidden = model(
                embed(source),
                embed(target[:, :-1]),
                tgt_mask=nn.Transformer.generate_square_subsequent_mask(length, device=device),
                tgt_is_causal=True,
                src_key_padding_mask=source == PADDING,
                memory_key_padding_mask=source == PADDING,
            )
            loss = loss_of(hidden.flatten(0, 1), table.weight, target[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return step


def on_device(sentences: list[list[int]], device: str) -> torch.Tensor:
    rows = [torch.tensor(sentence) for sentence in sentences]
    return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PADDING).to(device)


def tokens_per_second(step: Step, batches: list[list[workload.Pair]], device: str) -> float:
    """Of target tokens with their end tokens, over two passes.

    Before them, all batches go to the device, and a first pass meets each of their shapes.
    """
    tensors = [
        (
            on_device([source for source, _ in batch], device),
            on_device([[START, *target, END] for _, target in batch], device),
        )
        for batch in batches
    ]
    for source, target in tensors:
        step(source, target).item()
    start = time.monotonic()
    for source, target in 2 * tensors:
        loss = step(source, target)
    if not loss.isfinite().item():
        sys.exit("error: PyTorch's loss is not finite")
    tokens = 2 * sum(len(target) + 1 for batch in batches for _, target in batch)
    return tokens / (time.monotonic() - start)


def main(device: str, form: str, *sizes: str) -> None:
    need_device(device)
    # It would compile a plan for each shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    uses_bf16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    step = make_step(device, uses_bf16, is_compiled=form == "compiled")
    pairs, rates = workload.make_pairs(), []
    for size in sizes:
        tokens, steps = map(int, size.split(":"))
        batches = itertools.islice(itertools.cycle(workload.make_batches(pairs, tokens)), steps)
        rates.append(tokens_per_second(step, list(batches), device))
        print(f"{tokens} tokens: {rates[-1]:.0f} target tokens/s", flush=True)
    answer(f"{form} PyTorch {torch.__version__}, in {'bf16' if uses_bf16 else 'fp32'}", rates)


main(*sys.argv[1:])
