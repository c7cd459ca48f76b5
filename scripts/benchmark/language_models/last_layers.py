"""Training six of the last layers of a Mistral on long pairs, within the dry run's forecast."""

import json
import math
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import tokenizers

from benchmark.language_models import mistral
from benchmark.language_models.common import (
    FOLDER,
    Commands,
    Pair,
    read_pairs,
    write_recipe,
    write_results,
)
from benchmark.language_models.tensors import read_tensors
from benchmark.runs import OUTPUT, Finished, events
from benchmark.tables import mebibytes, print_head, print_row

WORK = FOLDER / "last-layers"
NEMO = mistral.Mistral(num_hidden_layers=40, hidden_size=5120, vocab_size=131072)
# As in Nemo, four heads share their keys, and all heads together are narrower than the model.
NARROW = replace(
    NEMO,
    hidden_size=768,
    intermediate_size=2048,
    num_attention_heads=8,
    num_key_value_heads=2,
    head_dim=64,
    vocab_size=32000,
)
FIRST, LAST = 33, 38
TRAINING = {
    "train_only": [f"decoder.layers.{FIRST}-{LAST}"],
    "activation_checkpointing": "true",
    "batch_size": 1,
}
CARD = "80GB"


def long_pairs(folder: Path, tokens: int, count: int) -> list[Pair]:
    """Each side has half of the tokens, and the chat format comes on top."""
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    pairs = read_pairs("train")

    def joined(start: int, side: int) -> str:
        text = " ".join(pair[side] for pair in pairs[start : start + tokens // 4 + 1])
        return str(tokenizer.decode(tokenizer.encode(text).ids[: tokens // 2]))

    return [(joined(1000 * index, 0), joined(1000 * index, 1)) for index in range(count)]


def count_changes(start: Path, end: Path) -> dict[str, int]:
    before, after = read_tensors(start, "model."), read_tensors(end, "model.")
    layers = tuple(f"model.decoder.layers.{index}." for index in range(FIRST, LAST + 1))
    trained = {name for name in before if name.startswith(layers)}
    changed = {name for name in before if before[name].tobytes() != after[name].tobytes()}
    return {
        "trained": len(trained),
        "trained_and_changed": len(changed & trained),
        "frozen": len(before) - len(trained),
        "frozen_and_changed": len(changed - trained),
    }


def train_within(commands: Commands, recipe: Path, limit: int) -> tuple[int, Finished]:
    """In MiB. A limit that the trainer refuses is raised, and the one that it took is returned."""
    while True:
        try:
            return limit, commands.train(recipe, "-memory_limit", f"{limit}MiB")
        except SystemExit:
            if not re.search(r"^error: .* memory_limit \(", (OUTPUT / "log").read_text(), re.M):
                raise
        print(f"warning: a limit of {limit} MiB was refused", file=sys.stderr)
        limit = math.ceil(limit * 1.05)


def train_narrow(commands: Commands, tokens: int, steps: int, margin: float) -> dict[str, Any]:
    folder, start = WORK / "narrow", WORK / "start.safetensors"
    mistral.write_model(NARROW, folder)
    commands.model("import", "-model", folder, "-output", start)
    pairs = long_pairs(folder, tokens, 2)
    recipe = write_recipe(WORK, pairs, train_from=str(start), train_steps=steps, **TRAINING)
    forecast = json.loads(commands.train(recipe, "-dry_run").stdout)["peak_memory_bytes"]
    limit, finished = train_within(commands, recipe, math.ceil(forecast * (1 + margin) / (1 << 20)))
    (WORK / "log").write_text(finished.log)
    reports = events("train")
    results = {
        "forecast_bytes": forecast,
        "limit_bytes": limit << 20,
        "peak_bytes": finished.peak_bytes,
        "steps": reports,
        **count_changes(start, OUTPUT / f"model_step_{steps}.safetensors"),
    }
    print_head(
        *("Forecast, MiB", "Limit, MiB", "Peak, MiB", "Forecast / peak", "Pairs skipped"),
        *("Loss, first and last step", "Trained tensors changed", "Of the rest"),
    )
    print_row(
        *(mebibytes(forecast), f"{limit:,}", mebibytes(finished.peak_bytes)),
        *(f"{forecast / finished.peak_bytes:.3f}", reports[-1]["skipped_pairs"]),
        f"{reports[0]['xent']:.2f}, {reports[-1]['xent']:.2f}",
        f"{results['trained_and_changed']} of {results['trained']}",
        f"{results['frozen_and_changed']} of {results['frozen']}",
    )
    return results


def plan_nemo(commands: Commands) -> dict[str, Any]:
    """From config.json alone. No step of it is run."""
    folder = WORK / "nemo"
    mistral.write_config(NEMO, folder)
    recipe = write_recipe(
        WORK / "plan",
        read_pairs("val")[:1],
        train_from=str(folder),
        model_dtype="bf16",
        memory_limit=CARD,
        src_seq_length_trunc=2400,
        **TRAINING,
    )
    finished = commands.train(recipe, "-dry_run")
    (WORK / "plan.log").write_text(finished.log)
    plan: dict[str, Any] = json.loads(finished.stdout)
    print_head(f"Mistral-Nemo in {CARD}: a plan, not a measurement", "GiB")
    sizes = {**plan["memory_bytes"], "all, for 2,400 tokens": plan["longest_pair_memory_bytes"]}
    for part, size in sizes.items():
        print_row(part, f"{size / (1 << 30):.2f}")
    return plan


def measure(commands: Commands, tokens: int, steps: int, margin: float) -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    path = WORK / "results.json"
    narrow = train_narrow(commands, tokens, steps, margin)
    write_results(path, {"narrow": narrow})
    print()
    write_results(path, {"narrow": narrow, "nemo_plan": plan_nemo(commands)})
    print(f"The results are in {path}", file=sys.stderr)
    if narrow["frozen_and_changed"] or narrow["peak_bytes"] > narrow["limit_bytes"]:
        sys.exit("error: a frozen tensor changed, or the run passed its limit")
