"""A check yields what it finds, and raises an exception of `outcomes` if it does not pass."""

from collections.abc import Callable, Iterator
from functools import partial

from gpu_check.checks import cpu_scaling, kernels, runs, training_speed, translation_speed
from gpu_check.toolkit import Toolkit

# The most informative come first, since the deadline may cut off the last.
CHECKS: dict[str, Callable[[Toolkit], Iterator[str]]] = {
    "start_up": kernels.start_up,
    "ops": kernels.ops,
    "training": training_speed.ours,
    "profile": kernels.profile,
    "eager": partial(training_speed.beside_pytorch, form="eager"),
    "translation": translation_speed.ours,
    "memcheck": partial(kernels.sanitize, tool="memcheck"),
    "racecheck": partial(kernels.sanitize, tool="racecheck"),
    "recovery": runs.recovery,
    "quickstart": runs.quickstart,
    "kernel_speed": kernels.speed,
    "ctranslate2": translation_speed.beside_ctranslate2,
    "transformers": translation_speed.beside_transformers,
    "fp16": runs.fp16,
    "resume": runs.resume,
    "two_gpus": runs.two_gpus,
    "cpu_scaling": cpu_scaling.measure,
    "compiled": partial(training_speed.beside_pytorch, form="compiled"),
}
