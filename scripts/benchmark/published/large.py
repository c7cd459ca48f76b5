"""The memory that a model of NLLB-600M's shape takes. Its weights are random."""

import sys

from benchmark import workloads
from benchmark.published.engines import FOLDER
from benchmark.runs import OUTPUT, PROGRAMS, Finished, events, run, run_ours
from benchmark.tables import mebibytes, print_head, print_row

SHAPE = FOLDER / "nllb-600m"
STEPS = 6


def print_task(task: str, finished: Finished, *more: object) -> None:
    print_row(task, f"{finished.seconds:.0f}", mebibytes(finished.peak_bytes), *more)


def measure() -> None:
    if not (SHAPE / "pytorch_model.bin").exists():
        # In a process of its own, since a child's peak starts from its parent's size.
        run([sys.executable, "-m", "benchmark.published.large_model", SHAPE])
    print_head("Task", "Seconds", "Peak, MiB", "Target tokens/s", "Loss, first and last step")
    imported = FOLDER / "nllb-600m.safetensors"
    flags = ("-model", SHAPE, "-output", imported)
    print_task("Import", run([PROGRAMS / "onmt-model", "import", *flags]), "", "")
    imported.unlink()
    corpus = {"path_src": str(workloads.RAW / "val.en"), "path_tgt": str(workloads.RAW / "val.de")}
    recipe = workloads.write_recipe(
        "nllb-lora",
        {
            "train_from": str(SHAPE),
            "preset": "finetune",
            "data": {"corpus": {**corpus, "src_lang": "en", "tgt_lang": "de"}},
            "valid_split": 20,
            "lora_layers": ["linear_query", "linear_values"],
            "memory_limit": "2GiB",
            "batch_size": 1024,
            "warmup_steps": 1,
            "learning_rate": 0.001,
            "train_steps": STEPS,
            "report_every": 1,
        },
    )
    for precision in ("bf16", "int8"):
        finished = run_ours(recipe, "-frozen_precision", precision, "-save_data", OUTPUT / "data")
        steps = events("train")
        rate = f"{steps[-1]['tgt_tokens_per_s']:.0f}"
        losses = f"{steps[0]['xent']:.2f}, {steps[-1]['xent']:.2f}"
        print_task(f"LoRA, frozen in {precision}", finished, rate, losses)
