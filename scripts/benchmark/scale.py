"""Preprocessing, starting and loading on generated corpora of 3 and 30 million pairs."""

import itertools
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from benchmark.runs import OUTPUT, Finished, events, run
from benchmark.tables import mebibytes, print_head, print_row, ratios

TEXT = Path("corpora/scale")
DATA = Path("run/bench/scale")
SIZES = (3_000_000, 30_000_000)
SIDES = ("src", "tgt")
PREPROCESS = ["build/bin/onmt-preprocess", "-config"]


def files(pairs: int) -> list[Path]:
    """Generates them if need be."""
    done = TEXT / f"{pairs}.done"
    if not done.exists():
        TEXT.mkdir(parents=True, exist_ok=True)
        subprocess.run(["build/tools/scale-corpus", TEXT / str(pairs), str(pairs)], check=True)
        done.touch()
    return [TEXT / f"{pairs}.{side}" for side in SIDES]


def subword_model(kind: str) -> Path:
    path = TEXT / f"{kind}.model"
    if not path.exists():
        # In a process of its own: the kernel counts this one's peak memory for all that it starts.
        text = ",".join(map(str, files(100_000)))
        flags = [f"--input={text}", f"--model_prefix={TEXT / kind}", f"--model_type={kind}"]
        run([Path(sys.executable).with_name("spm_train"), *flags, "--vocab_size=16000"])
    return path


def recipe(pairs: int, *, validates: bool = True, **options: Any) -> Path:
    corpora = {"corpus": pairs, "valid": 200} if validates else {"corpus": pairs}
    content = {
        "data": {
            name: {f"path_{side}": str(path) for side, path in zip(SIDES, files(size), strict=True)}
            for name, size in corpora.items()
        },
        "save_data": str(DATA / "data"),
        **{f"{side}_vocab": str(DATA / f"vocab.{side}") for side in SIDES},
        **options,
    }
    path = TEXT / "recipe.yaml"
    path.write_text(yaml.safe_dump(content))
    return path


def subword_recipe(pairs: int, kind: str = "unigram", **options: Any) -> Path:
    model = subword_model(kind)
    return recipe(
        pairs,
        transforms=["sentencepiece"],
        src_subword_model=str(model),
        src_vocab=str(model),
        tgt_vocab=None,
        preset="transformer-tiny",
        memory_limit="1GiB",
        seed=1,
        **options,
    )


def from_nothing(command: Sequence[object], keeps_vocabulary: bool = False) -> Finished:
    DATA.mkdir(parents=True, exist_ok=True)
    for path in DATA.glob("data.*" if keeps_vocabulary else "*"):
        path.unlink()
    shutil.rmtree(OUTPUT, ignore_errors=True)
    os.sync()
    return run(command)


def train(pairs: int, steps: int) -> Finished:
    flags = ["-save_model", DATA / "model", "-train_steps", steps]
    return run(["build/bin/onmt-train", "-config", subword_recipe(pairs), *flags])


def tasks(pairs: int) -> dict[str, Callable[[], Finished]]:
    """In order: later ones use what earlier ones leave."""
    peer = [Path(sys.executable).with_name("onmt_build_vocab"), "-n_sample", -1, "-num_threads", 2]
    return {
        "`cp`": lambda: from_nothing(["cp", "--reflink=never", *files(pairs), DATA]),
        "`onmt_build_vocab`": lambda: from_nothing([*peer, "-config", recipe(pairs)]),
        "Shard and count, with `dedupe` and `valid_split`": lambda: from_nothing(
            [*PREPROCESS, recipe(pairs, validates=False, dedupe=True, valid_split=2000)]
        ),
        "Shard and count": lambda: from_nothing([*PREPROCESS, recipe(pairs)]),
        "Shard": lambda: from_nothing([*PREPROCESS, recipe(pairs)], keeps_vocabulary=True),
        "Train to step 1": lambda: train(pairs, 1),
        "Resume to step 2": lambda: train(pairs, 2),
    }


def compare_sizes(rounds: int) -> None:
    print_head("Pairs", "Task", "Seconds (range)", "MB/s", "Peak RSS, MiB")
    for pairs in SIZES:
        megabytes = sum(path.stat().st_size for path in files(pairs)) / 1e6
        results: dict[str, list[Finished]] = {name: [] for name in tasks(pairs)}
        for number, (name, task) in itertools.product(range(rounds), tasks(pairs).items()):
            # What takes minutes runs once.
            is_slow = "build_vocab" in name or (pairs == SIZES[-1] and "dedupe" in name)
            if number == 0 or not is_slow:
                results[name].append(finished := task())
                print(f"{pairs}, {name}: {finished.seconds:.1f} s", file=sys.stderr)
        for name, runs in results.items():
            seconds = [finished.seconds for finished in runs]
            print_row(
                f"{pairs // 10**6}M",
                name,
                f"{median(seconds):.1f} ({min(seconds):.1f}-{max(seconds):.1f})",
                "" if "step" in name else f"{megabytes / median(seconds):,.0f}",
                mebibytes(median(finished.peak_bytes for finished in runs)),
            )


def spm_encode_rate(kind: str) -> float:
    command = [Path(sys.executable).with_name("spm_encode"), f"--model={subword_model(kind)}"]
    finished = run([*command, *files(300_000)])
    return len(finished.stdout.split()) / finished.processor_seconds


def loader_rate(kind: str, **options: Any) -> float:
    path = subword_recipe(SIZES[0], kind, **options)
    return float(run(["build/tools/loader-speed", "-config", path]).stdout)


def compare_loader(rounds: int) -> None:
    print_head("Model", "Tokenizer", "Million tokens per core-second", "Ratio (range)")
    measures: dict[str, Callable[[str], float]] = {
        "`spm_encode`": spm_encode_rate,
        "Loader": loader_rate,
        "Loader, pretokenized": lambda kind: loader_rate(kind, pretokenize=True),
    }
    for kind in ("unigram", "bpe"):
        rates: dict[str, list[float]] = {name: [] for name in measures}
        for _, (name, measure) in itertools.product(range(rounds), measures.items()):
            rates[name].append(measure(kind))
        for name, each in rates.items():
            print_row(kind, name, f"{median(each) / 1e6:.2f}", ratios(each, rates["`spm_encode`"]))

    # Small buckets, so that the run passes from one to the next several times.
    path = subword_recipe(SIZES[0], bucket_size=2048, max_time="1m")
    run(["build/bin/onmt-train", "-config", path, "-save_model", OUTPUT / "model"])
    reports = events("train")
    waited = sum(line["data_wait_s"] for line in reports)
    print(f"\nTraining waited for data {waited:.3f} of {reports[-1]['elapsed_s']:.0f} seconds.")
