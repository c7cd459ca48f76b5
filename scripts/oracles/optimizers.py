"""Records where OpenNMT-py's optimizers and PyTorch's Muon take small tensors, given gradients."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import torch
from onmt.opts import train_opts
from onmt.utils.optimizers import Optimizer
from onmt.utils.parse import ArgumentParser

FIXTURE = Path("tests/fixtures/opennmt-py-optimizers.json")
# The size of each step's gradients. The jumps make both kinds of clipping act on some steps only.
STEP_SIZES = [0.1, 0.05, 2.0, 0.1, 0.001, 0.5, 0.2, 3.0]
NOAM = "-decay_method noam -warmup_steps 3 -hidden_size 16"
CASES = [
    "-optim sgd -learning_rate 0.1",
    f"-optim adam -learning_rate 0.5 -adam_beta2 0.98 {NOAM}",
    "-optim adagrad -learning_rate 0.1 -max_grad_norm 0",
    f"-optim adagrad -learning_rate 1 -adagrad_accumulator_init 0.1 {NOAM}",
    "-optim adadelta -max_grad_norm 0",
    "-optim adadelta -learning_rate 4 -start_decay_steps 3 -decay_steps 2",
    "-optim adafactor -learning_rate 0.05 -max_grad_norm 0",
    f"-optim adafactor -learning_rate 0.5 {NOAM}",
]
MUON = (
    "-optim muon -learning_rate 0.02 -muon_rate_scale 1.5 -muon_momentum 0.9 -weight_decay 0.1 "
    "-adam_beta2 0.98"
)

Parts = list[list[torch.nn.Parameter]]  # For each of WEIGHTS.


class Weight(NamedTuple):
    """One of our parameters, which is `stacked` tensors in OpenNMT-py."""

    name: str
    shape: tuple[int, ...]
    spread: float
    stacked: int = 1


WEIGHTS = [
    Weight("embeddings", (5, 3), 0.3),
    Weight("query_key_value.weight", (12, 4), 0.1, stacked=3),
    Weight("query_key_value.bias", (12,), 0, stacked=3),
    Weight("score", (1, 4), 0.3),
    Weight("norm", (4,), 0.3),
    Weight("inner", (9, 4), 0.3),
    Weight("outer", (4, 9), 0.3),
]


def draw(weight: Weight, spread: float) -> torch.Tensor:
    """Each stacked part has another size, so that treating them as one tensor would show."""
    parts = torch.randn(weight.shape, dtype=torch.float64).chunk(weight.stacked)
    values = torch.cat([part * spread * 2**index for index, part in enumerate(parts)])
    return values.round(decimals=5)


def draw_gradients(weight: Weight) -> list[torch.Tensor]:
    gradients = [draw(weight, size) for size in STEP_SIZES]
    if weight.name == "embeddings":
        # One token never occurs, and another only in some steps.
        for step, gradient in enumerate(gradients):
            gradient[: 2 - step % 2] = 0
    return gradients


def opennmt_py_step(flags: str, parameters: Parts) -> Callable[[], None]:
    parser = ArgumentParser()
    train_opts(parser)
    options = parser.parse_args(["-data", "none", "-src_vocab", "none", *flags.split()])
    model = torch.nn.ParameterList(part for parts in parameters for part in parts)
    step: Callable[[], None] = Optimizer.from_opt(model, options).step
    return step


def muon_step(parameters: Parts) -> Callable[[], None]:
    """What the flags MUON mean, in PyTorch's terms."""
    matrices: list[torch.nn.Parameter] = []
    others: list[torch.nn.Parameter] = []
    for weight, parts in zip(WEIGHTS, parameters, strict=True):
        is_matrix = len(weight.shape) == 2 and weight.name != "embeddings"
        (matrices if is_matrix else others).extend(parts)
    muon = torch.optim.Muon(
        matrices, lr=0.03, momentum=0.9, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"
    )
    adam = torch.optim.Adam(others, lr=0.02, betas=(0.9, 0.98))

    def step() -> None:
        torch.nn.utils.clip_grad_norm_(matrices + others, 5)
        muon.step()
        adam.step()

    return step


def run(flags: str, starts: list[torch.Tensor], gradients: list[list[torch.Tensor]]) -> list[Any]:
    parameters = [
        [torch.nn.Parameter(part.float()) for part in start.chunk(weight.stacked)]
        for weight, start in zip(WEIGHTS, starts, strict=True)
    ]
    update = muon_step(parameters) if flags == MUON else opennmt_py_step(flags, parameters)
    for step in range(len(STEP_SIZES)):
        for parts, by_step in zip(parameters, gradients, strict=True):
            for part, gradient in zip(parts, by_step[step].chunk(len(parts)), strict=True):
                part.grad = gradient.float()
        update()
    ends = [torch.cat([part.detach() for part in parts]).flatten() for parts in parameters]
    return [[float(f"{value:.9g}") for value in end.tolist()] for end in ends]


def write_fixture() -> None:
    torch.manual_seed(1)
    starts = [draw(weight, weight.spread) for weight in WEIGHTS]
    gradients = [draw_gradients(weight) for weight in WEIGHTS]
    weights = [
        {
            "name": weight.name,
            "shape": weight.shape,
            "stacked": weight.stacked,
            "start": start.flatten().tolist(),
            "gradients": [gradient.flatten().tolist() for gradient in by_step],
        }
        for weight, start, by_step in zip(WEIGHTS, starts, gradients, strict=True)
    ]
    cases: list[dict[str, Any]] = [
        {"flags": flags, "ends": run(flags, starts, gradients)} for flags in CASES
    ]
    # PyTorch orthogonalizes in bf16. Without that cast it can be compared far more closely.
    cases.append({"flags": MUON, "is_rounded": True, "ends": run(MUON, starts, gradients)})
    with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
        cases.append({"flags": MUON, "ends": run(MUON, starts, gradients)})
    weight_lines, case_lines = (",\n".join(map(json.dumps, rows)) for rows in (weights, cases))
    FIXTURE.write_text(f'{{"weights": [\n{weight_lines}\n], "cases": [\n{case_lines}\n]}}\n')
    print(f"Wrote {FIXTURE}")


if __name__ == "__main__":
    write_fixture()
