"""The memory that a model of Mistral-7B's shape takes. Its weights are random."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmark.language_models import mistral
from benchmark.language_models.common import (
    FOLDER,
    LORA,
    Commands,
    read_pairs,
    write_recipe,
    write_results,
)
from benchmark.published.large import print_task
from benchmark.runs import events
from benchmark.tables import print_head

WORK = FOLDER / "large"
STEPS = 2
BATCH = 2
LIMIT = "10GiB"


def measure(commands: Commands, layers: int) -> None:
    model = mistral.Mistral(num_hidden_layers=layers)
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    needed = 2 * 2 * model.parameters() + (1 << 30)  # The folder and its import, in bf16.
    if shutil.disk_usage(WORK).free < needed:
        sys.exit(f"error: this needs {needed / 1e9:.0f} GB of free space in {WORK}")
    print_head("Task", "Seconds", "Peak, MiB", "Seconds a step", "Loss, first and last step")
    with TemporaryDirectory(dir=WORK) as temporary:
        folder, checkpoint = Path(temporary, "mistral"), Path(temporary, "mistral.safetensors")
        mistral.write_model(model, folder)
        imported = commands.model("import", "-model", folder, "-output", checkpoint)
        print_task(f"Import of {model.parameters() / 1e9:.2f} billion weights", imported, "", "")
        shutil.rmtree(folder)
        recipe = write_recipe(
            WORK,
            read_pairs("val")[:BATCH],
            train_from=str(checkpoint),
            frozen_precision="int8",
            memory_limit=LIMIT,
            batch_size=BATCH,
            train_steps=STEPS,
            **LORA,
        )
        trained = commands.train(recipe)
    (WORK / "log").write_text(trained.log)
    steps = events("train")
    print_task(
        *(f"{STEPS} steps of LoRA, frozen in int8, in {LIMIT}", trained),
        f"{steps[-1]['tgt_tokens'] / steps[-1]['tgt_tokens_per_s']:.1f}",
        f"{steps[0]['xent']:.2f}, {steps[-1]['xent']:.2f}",
    )
    results = {
        "parameters": model.parameters(),
        "import": {"seconds": imported.seconds, "peak_bytes": imported.peak_bytes},
        "lora": {"seconds": trained.seconds, "peak_bytes": trained.peak_bytes, "steps": steps},
    }
    write_results(WORK / "results.json", results)
    print(f"The results are in {WORK / 'results.json'}", file=sys.stderr)
