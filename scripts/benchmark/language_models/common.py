"""The model, the prompt, our commands and the files of results, which all the tables share."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from benchmark import workloads
from benchmark.runs import Finished, run, run_ours

FOLDER = Path("run/bench/language-models")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = "Translate into German: {src}"
MAX_LENGTH = 128  # Every engine stops here, whatever the source's length.
LORA = {
    "lora_layers": [
        *("linear_query", "linear_keys", "linear_values", "final_linear"),
        *("w_1", "w_2", "w_3"),
    ],
    "lora_rank": 16,
    "lora_alpha": 32,
}
# Nothing in it is random or scheduled, so another trainer can make the same steps.
PLAIN_TRAINING = {
    "prompt_template": TEMPLATE,
    "reset_optim": "all",
    "model_dtype": "fp32",
    "optim": "adamw",
    "learning_rate": 0.0001,
    "weight_decay": 0,
    "decay_method": "none",
    "max_grad_norm": 1,
    "normalization": "tokens",
    "label_smoothing": 0,
    "dropout": 0,
    "attention_dropout": 0,
    "batch_type": "sents",
    "report_every": 1,
    "seed": 1,
}

Pair = tuple[str, str]


@dataclass(frozen=True)
class Commands:
    """Ours, on the CPU."""

    programs: Path
    threads: int

    @property
    def device(self) -> tuple[object, ...]:
        return "-device", "cpu", "-threads", self.threads

    def model(self, *arguments: object) -> Finished:
        return run([self.programs / "onmt-model", *arguments])

    def train(self, recipe: Path, *flags: object) -> Finished:
        return run_ours(recipe, *self.device, *flags, programs=self.programs)

    def translate(self, *flags: object) -> Finished:
        return run([self.programs / "onmt-translate", *self.device, *flags])


def read_pairs(part: str) -> list[Pair]:
    english, german = (
        workloads.read_lines(workloads.RAW / f"{part}.{end}") for end in ("en", "de")
    )
    return list(zip(english, german, strict=True))


def write_recipe(folder: Path, pairs: list[Pair], **options: object) -> Path:
    """Writes the pairs too. The options replace those of PLAIN_TRAINING."""
    folder.mkdir(parents=True, exist_ok=True)
    corpus = {"path_src": str(folder / "train.en"), "path_tgt": str(folder / "train.de")}
    for side, path in enumerate(corpus.values()):
        workloads.write_lines(Path(path), (pair[side] for pair in pairs))
    data = {"data": {"corpus": corpus}, "save_data": str(folder / "data")}
    recipe = folder / "recipe.yaml"
    recipe.write_text(yaml.safe_dump({**data, **PLAIN_TRAINING, **options}))
    return recipe


def read_results(path: Path) -> dict[str, Any]:
    results: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {}
    return results


def write_results(path: Path, results: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=2) + "\n")
