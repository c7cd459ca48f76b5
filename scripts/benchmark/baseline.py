"""This checkout's commands against the latest release's: the same results, at the same speed."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from safetensors.numpy import load_file

from benchmark import workloads
from benchmark.runs import OUTPUT, PROGRAMS, run, run_ours, time_ours
from benchmark.tables import print_head, print_row, ratios

KEPT = Path("run/bench/baseline")
STEPS = 50
SOURCE = workloads.TEXT / "val.sp.en"
# Barely trained models would end at once or never, so every translation has this many tokens.
LENGTH = ("-min_length", 15, "-max_length", 16, "-max_length_ratio", 0)

LORA = ("-lora_layers", "linear_query", "linear_values", "w_1", "-lora_dropout", 0.1)
FROM_TRANSFORMER = ("-train_from", KEPT / "Transformer.safetensors", "-reset_optim", "all")
# The workload and the flags of each case. LoRA adapts the result of the first.
CASES: dict[str, tuple[str, Sequence[object]]] = {
    "Transformer": ("tiny", ()),
    "LSTM": ("lstm", ()),
    "LoRA": ("tiny", (*FROM_TRANSFORMER, *LORA)),
    "Two ranks": ("tiny", ("-world_size", 2, "-threads", 1, "-batch_size", 2048)),
}


def translate(programs: Path, model: Path, *flags: object) -> Sequence[object]:
    return [programs / "onmt-translate", "-model", model, "-src", SOURCE, *LENGTH, *flags]


def results_of(programs: Path, case: str) -> tuple[dict[str, bytes], list[str]]:
    """The tensors of the case's checkpoint, and its two best translations with their scores."""
    workload, flags = CASES[case]
    flags = (*flags, "-train_steps", STEPS, "-model_dtype", "fp32")
    run_ours(workloads.recipe(workload), *flags, programs=programs)
    model = KEPT / f"{case}.safetensors"
    (OUTPUT / f"model_step_{STEPS}.safetensors").replace(model)
    tensors = {name: values.tobytes() for name, values in load_file(model).items()}
    base = ["-base_model", KEPT / "Transformer.safetensors"] if case == "LoRA" else []
    lines = run(translate(programs, model, "-n_best", 2, "-with_score", *base)).stdout
    return tensors, lines.splitlines()


def compare_results(released: Path) -> bool:
    print_head("Case", f"Equal tensors after {STEPS} steps", "Equal translations and scores")
    all_equal = True
    for case in CASES:
        old_tensors, old_lines = results_of(released, case)
        tensors, lines = results_of(PROGRAMS, case)
        all_equal &= tensors == old_tensors and lines == old_lines
        equal_tensors = sum(tensors.get(name) == old for name, old in old_tensors.items())
        equal_lines = sum(line == old for line, old in zip(lines, old_lines, strict=True))
        print_row(
            case, f"{equal_tensors} of {len(old_tensors)}", f"{equal_lines} of {len(old_lines)}"
        )
    return all_equal


def training_rate(workload: str, dtype: str, programs: Path) -> float:
    return time_ours(workload, "-model_dtype", dtype, programs=programs).tokens_per_s


def translation_rate(case: str, precision: str, programs: Path) -> float:
    command = translate(programs, KEPT / f"{case}.safetensors", "-precision", precision)
    return len(workloads.read_lines(SOURCE)) / run(command).seconds


def compare_speed(released: Path, chosen: Sequence[str], rounds: int) -> None:
    rates: dict[str, Callable[[Path], float]] = {
        f"Training `{workload}` in {dtype}, tokens/s": partial(training_rate, workload, dtype)
        for workload in chosen
        for dtype in ("fp32", "auto")
    }
    for case, precision in (("Transformer", "fp32"), ("Transformer", "int8"), ("LSTM", "fp32")):
        name = f"Translating, {case} in {precision}, lines/s"
        rates[name] = partial(translation_rate, case, precision)
    print_head("Work", "Release", "This checkout", "Ratio (range)")
    for name, rate in rates.items():
        measured: dict[Path, list[float]] = {released: [], PROGRAMS: []}
        for number in range(rounds):
            # They take turns at going first, so that a drift in speed favours neither.
            for programs in sorted(measured, reverse=number % 2 == 1):
                measured[programs].append(rate(programs))
        old, new = measured[released], measured[PROGRAMS]
        print_row(name, f"{median(old):,.0f}", f"{median(new):,.0f}", ratios(new, old))


def compare(chosen: Sequence[str], rounds: int) -> None:
    released = Path(subprocess.check_output(["scripts/baseline"], text=True).strip())
    KEPT.mkdir(parents=True, exist_ok=True)
    are_equal = compare_results(released)
    print()
    compare_speed(released, chosen, rounds)
    if not are_equal:
        sys.exit("error: the results differ from the release's")
