"""The same steps of LoRA and of full training, here and in Transformers: time, memory, losses."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import tokenizers

from benchmark.language_models import operations
from benchmark.language_models.common import (
    FOLDER,
    LORA,
    MODEL,
    Commands,
    Pair,
    read_pairs,
    read_results,
    write_recipe,
    write_results,
)
from benchmark.runs import OUTPUT, Finished, events, run
from benchmark.speed import KEEP_PAGES
from benchmark.tables import mebibytes, print_head, print_row

MODES = ("lora", "full")
SIDES = {
    "ours": "`onmt-train`",
    "transformers": "Transformers",
    "tuned-malloc": "Transformers with tuned malloc",
}
TUNED_MALLOC_STEPS = 4  # It is there for context.
# We shuffle a corpus by blocks of so many pairs, and read each block in order. So with one block,
# and buckets of one batch, the batches come in the order of the file.
BLOCK_PAIRS = 256
SORTED_PAIRS = 8192

Measured = dict[str, Any]  # `peak_bytes`, and `steps` with the `loss`, `tokens` and `seconds`.


def batches_of_like_length(batch: int) -> list[Pair]:
    """From all over the range of lengths, and with next to no padding, which suits Transformers."""
    tokenizer = tokenizers.Tokenizer.from_pretrained(MODEL)

    def lengths(pair: Pair) -> tuple[int, int]:
        source, target = (len(tokenizer.encode(side)) for side in pair)
        return source + target, source

    pairs = sorted(read_pairs("train")[:SORTED_PAIRS], key=lengths)
    count = BLOCK_PAIRS // batch
    starts = [(2 * index + 1) * len(pairs) // (2 * count) for index in range(count)]
    # Middling lengths come first, so that a short run is typical too.
    starts.sort(key=lambda start: abs(2 * start - len(pairs)))
    return [pair for start in starts for pair in pairs[start : start + batch]]


@dataclass(frozen=True)
class Job:
    commands: Commands
    mode: str
    batch: int
    steps: int
    memory_limit: str

    @property
    def folder(self) -> Path:
        return FOLDER / "tuning" / f"{self.mode}-{self.batch}x{self.steps}-t{self.commands.threads}"

    def write_recipe(self) -> Path:
        return write_recipe(
            self.folder,
            batches_of_like_length(self.batch),
            train_from=f"hf:{MODEL}",
            batch_size=self.batch,
            bucket_size=self.batch,
            train_steps=self.steps,
            memory_limit=self.memory_limit,
            **(LORA if self.mode == "lora" else {}),
        )

    def measure_ours(self, recipe: Path) -> Measured:
        # The conversion of the model would otherwise count toward the first run's memory.
        self.commands.model("info", "-model", f"hf:{MODEL}")
        shared = operations.shared_tokens(self.folder)
        ceiling = operations.ceiling_gigaflops()
        finished = self.commands.train(recipe)
        # An answer's end token is only predicted, and the prompts' start is needed once.
        spared = self.batch + (self.batch - 1) * shared
        steps = [
            {
                "loss": line["xent"],
                "tokens": line["tgt_tokens"],
                "seconds": line["tgt_tokens"] / line["tgt_tokens_per_s"],
                "operations": operations.of_step(
                    self.mode, line["src_tokens"] + line["tgt_tokens"] - spared, line["tgt_tokens"]
                ),
            }
            for line in events("train")
        ]
        return {
            **self.measured("ours", finished, steps),
            "memory_limit": self.memory_limit,
            "ceiling": max(ceiling, operations.ceiling_gigaflops()),
        }

    def first_adapters(self, recipe: Path) -> Path:
        """The up matrices start at zero, so the first step does not move the down matrices."""
        path = self.folder / "adapters.safetensors"
        if not path.exists():
            self.commands.train(recipe, "-train_steps", 1, "-batch_size", 1)
            (OUTPUT / "model_step_1.safetensors").rename(path)
        return path

    def measure_peer(self, side: str, recipe: Path) -> Measured:
        is_tuned = side == "tuned-malloc"
        steps = min(self.steps, TUNED_MALLOC_STEPS) if is_tuned else self.steps
        adapters = [self.first_adapters(recipe)] if self.mode == "lora" else []
        program = [sys.executable, "-m", "benchmark.language_models.tuning_peer"]
        variables = {"OMP_NUM_THREADS": str(self.commands.threads)}
        finished = run(
            [*program, recipe, steps, *adapters], {**variables, **(KEEP_PAGES if is_tuned else {})}
        )
        return self.measured(side, finished, json.loads(finished.stdout))

    def measured(self, side: str, finished: Finished, steps: object) -> Measured:
        (self.folder / f"{side}.log").write_text(finished.log)
        shutil.rmtree(OUTPUT)
        return {"peak_bytes": finished.peak_bytes, "steps": steps}


def seconds_per_step(measured: Measured, steps: int) -> float:
    """The first step is warm-up."""
    return float(mean(step["seconds"] for step in measured["steps"][1:steps]))


def share_of_ceiling(ours: Measured) -> str:
    steps = ours["steps"]
    needed = mean(step["operations"] for step in steps[1:])
    reached = needed / seconds_per_step(ours, len(steps)) / 1e9
    return f"{reached / ours['ceiling']:.2f} of {ours['ceiling']:.0f}"


def against_ours(theirs: Measured, ours: Measured) -> dict[str, float]:
    """Over the steps that both have made."""
    both = list(zip(theirs["steps"], ours["steps"], strict=False))
    if any(left["tokens"] != right["tokens"] for left, right in both):
        counts = [(left["tokens"], right["tokens"]) for left, right in both]
        sys.exit(f"error: Transformers and we counted different tokens in a step: {counts}")
    return {
        "speed": seconds_per_step(theirs, len(both)) / seconds_per_step(ours, len(both)),
        "memory": ours["peak_bytes"] / theirs["peak_bytes"],
        "loss_difference": max(abs(left["loss"] - right["loss"]) for left, right in both),
    }


def compare(jobs: list[Job], sides: list[str]) -> None:
    """A side that is not run is taken from its last run with the same sizes."""
    print_head(
        *("Mode", "Trainer", "Steps", "Seconds a step", "Our speed / its", "Peak, MiB"),
        *("Our peak / its", "Loss, first and last step", "Largest difference in a loss"),
        "Share of the ceiling, in GFLOP/s",
    )
    for job in jobs:
        recipe, path = job.write_recipe(), job.folder / "results.json"
        results = read_results(path)
        for side, title in SIDES.items():
            if side in sides:
                is_ours = side == "ours"
                results[side] = (
                    job.measure_ours(recipe) if is_ours else job.measure_peer(side, recipe)
                )
                write_results(path, results)
            if side not in results:
                continue
            measured, steps = results[side], results[side]["steps"]
            speed = memory = difference = ""
            if side != "ours" and "ours" in results:
                ratios = measured["against_ours"] = against_ours(measured, results["ours"])
                speed, memory = f"{ratios['speed']:.2f}", f"{ratios['memory']:.2f}"
                difference = f"{ratios['loss_difference']:.1e}"
                write_results(path, results)
            print_row(
                *(job.mode, title if side in sides else f"{title} (earlier run)", len(steps)),
                *(f"{seconds_per_step(measured, len(steps)):.2f}", speed),
                *(mebibytes(measured["peak_bytes"]), memory),
                *(f"{steps[0]['loss']:.4f}, {steps[-1]['loss']:.4f}", difference),
                share_of_ceiling(measured) if side == "ours" else "",
            )
    print(f"The results are in {', '.join(str(job.folder) for job in jobs)}", file=sys.stderr)
