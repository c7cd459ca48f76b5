"""What training only the last layers saves."""

from pathlib import Path
from statistics import median

import yaml
from safetensors.numpy import load_file

from benchmark import workloads
from benchmark.runs import OUTPUT, events, run_ours, time_ours
from benchmark.tables import mebibytes, print_head, print_row, ratios

LAST_LAYERS = ("model.decoder.layers.4.", "model.decoder.layers.5.")
FREEZING = ("-train_only", "decoder.layers.4-5")
LONG_TOKENS = 2400
STEPS = 8


def make_long_recipe() -> Path:
    """`base`, on two pairs of long lines, and validated on one of them."""
    options = yaml.safe_load(workloads.recipe("base").read_text())
    source = options["data"]["corpus_1"]
    for corpus, count in (("corpus_1", 2), ("valid", 1)):
        files = {}
        for key in ("path_src", "path_tgt"):
            tokens = " ".join(workloads.read_lines(Path(source[key]))).split()
            files[key] = f"{source[key]}.{count}x{LONG_TOKENS}"
            lines = (tokens[index * LONG_TOKENS :][:LONG_TOKENS] for index in range(count))
            workloads.write_lines(Path(files[key]), map(" ".join, lines))
        options["data"][corpus] = files
    schedule = {"decay_method": "none", "learning_rate": 0.0002}
    return workloads.write_recipe("long-pairs", {**options, **schedule})


def print_long_pairs() -> None:
    recipe = make_long_recipe()
    run_ours(recipe, "-train_steps", 1, *FREEZING)
    start = (OUTPUT / "model_step_1.safetensors").rename(OUTPUT.parent / "start.safetensors")
    finished = run_ours(
        *(recipe, "-train_from", start, "-reset_optim", "all", *FREEZING, "-train_steps", STEPS),
        *("-activation_checkpointing", "true", "-memory_limit", "1GiB"),
    )
    before, after = load_file(start), load_file(OUTPUT / f"model_step_{STEPS}.safetensors")
    start.unlink()
    weights = [name for name in before if name.startswith("model.")]
    changed = {name for name in weights if before[name].tobytes() != after[name].tobytes()}
    trained = {name for name in weights if name.startswith(LAST_LAYERS)}
    first, last = events("valid")
    print_head("Peak, MiB", "Pairs skipped", "Loss before", "Loss after", "Changed", "Of the rest")
    print_row(
        mebibytes(finished.peak_bytes),
        events("train")[-1]["skipped_pairs"],
        f"{first['xent']:.2f}",
        f"{last['xent']:.2f}",
        f"{len(changed & trained)} of {len(trained)}",
        f"{len(changed - trained)} of {len(weights) - len(trained)}",
    )


def compare(rounds: int) -> None:
    pairs = [(time_ours("base"), time_ours("base", *FREEZING)) for _ in range(rounds)]
    full, frozen = zip(*pairs, strict=True)
    print_head("Trains", "Target tokens/s", "Ratio (range)", "Peak, MiB", "Ratio (range)")
    for name, runs in (("Everything", full), ("The last two decoder layers", frozen)):
        rates, peaks = [run.tokens_per_s for run in runs], [run.peak_bytes for run in runs]
        print_row(
            name,
            f"{median(rates):,.0f}",
            ratios(rates, [run.tokens_per_s for run in full]),
            mebibytes(median(peaks)),
            ratios(peaks, [run.peak_bytes for run in full]),
        )
    print()
    print_long_pairs()
