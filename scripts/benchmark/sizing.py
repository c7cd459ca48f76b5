"""How well the dry run forecasts, and what it forecasts for the presets."""

from collections.abc import Sequence
from statistics import median

from benchmark import workloads
from benchmark.runs import dry_run, run_ours
from benchmark.tables import mebibytes, print_head, print_row, ratios

# Several times what a dry run takes.
WHOLE_RUN_STEPS = {"tiny": 150, "small": 50, "base": 12}
PRESET_VOCABULARIES = {"tiny": "8k", "small": "8k", "base": "32k", "big": "32k"}


def compare_forecasts(names: Sequence[str], rounds: int) -> None:
    """The real run is timed from outside, with its start, two validations and two saves."""
    print_head(
        "Workload",
        "Steps",
        "Seconds",
        "Forecast / real (range)",
        "Peak RSS, MiB",
        "Forecast / real (range)",
    )
    for name in names:
        recipe, steps = workloads.recipe(name), WHOLE_RUN_STEPS[name]
        flags = ["-train_steps", steps, "-valid_steps", steps // 2]
        pairs = [(dry_run(recipe, *flags), run_ours(recipe, *flags)) for _ in range(rounds)]
        seconds = [real.seconds for _, real in pairs]
        peaks = [real.peak_bytes for _, real in pairs]
        print_row(
            f"`{name}`",
            steps,
            f"{median(seconds):.0f}",
            ratios([forecast["total_seconds"] for forecast, _ in pairs], seconds),
            mebibytes(median(peaks)),
            ratios([forecast["peak_memory_bytes"] for forecast, _ in pairs], peaks),
        )


def list_presets() -> None:
    print_head(
        "Preset",
        "Vocabulary",
        "Parameters",
        "Fixed memory, MiB",
        "Unlimited peak, MiB",
        "Checkpoint, MiB",
        "Target tokens/s",
        "Steps",
        "Hours",
    )
    for size, vocabulary in PRESET_VOCABULARIES.items():
        forecast = dry_run(workloads.make_preset_recipe(f"transformer-{size}", vocabulary))
        print_row(
            f"`transformer-{size}`",
            vocabulary,
            f"{forecast['parameters'] / 1e6:.1f}M",
            mebibytes(forecast["peak_memory_bytes"] - forecast["memory_bytes"]["activations"]),
            mebibytes(forecast["peak_memory_bytes"]),
            mebibytes(forecast["checkpoint_bytes"]),
            f"{forecast['tgt_tokens_per_s']:,.0f}",
            f"{forecast['steps']:,}",
            f"{forecast['total_seconds'] / 3600:,.1f}",
        )
