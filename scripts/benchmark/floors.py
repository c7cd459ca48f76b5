"""Jobs of drawn sizes, each just above the memory floor that it states: none may pass its limit."""

import lzma
import os
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmark import workloads
from benchmark.runs import PROGRAMS
from benchmark.tables import print_head, print_row

FOLDER = Path("run/bench/floors")
VOCABULARIES = (300, 2000, 8000)
MEBIBYTE = 1 << 20
# With `threads` unset, LibTorch takes its number from MKL, and the plan has to lower it.
MANY_CORES = {"MKL_NUM_THREADS": "16", "MKL_DYNAMIC": "false"}
TINY = {
    "preset": "transformer-tiny",
    "layers": 1,
    "hidden_size": 32,
    "transformer_ff": 64,
    "seed": 1,
}


class Ended(NamedTuple):
    status: int
    log: str
    peak_bytes: int


class Outcome(NamedTuple):
    work: str
    verdict: str
    share_of_limit: float


def run_program(folder: Path, command: list[object]) -> Ended:
    """The kernel starts a child's peak at its parent's, so this process must stay small."""
    with (folder / "log").open("wb") as log:
        words = [str(PROGRAMS / str(command[0])), *map(str, command[1:])]
        process = subprocess.Popen(
            words,
            stdout=subprocess.DEVNULL,
            stderr=log,
            env={**os.environ, "OMP_WAIT_POLICY": "passive", **MANY_CORES},
        )
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Ended(process.returncode, (folder / "log").read_text(), usage.ru_maxrss * 1024)


def write_text(path: Path, language: str, lines: int, sentences: int, preset: int | None) -> Path:
    """Each line joins that many sentences. `preset` is xz's, or None for plain text."""
    known = workloads.read_lines(workloads.RAW / f"train.{language}")
    text = "".join(
        " ".join(known[at * sentences : (at + 1) * sentences]) + "\n" for at in range(lines)
    )
    path.write_bytes(text.encode())
    if preset is not None:
        # The header asks for the preset's window, which packing would otherwise fill here too.
        packed = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 1 << (17 + preset)}]
        path.write_bytes(lzma.compress(text.encode(), filters=packed))
    return path


def write_recipe(
    folder: Path, lines: int, valid: tuple[int, int], preset: int | None, **options: object
) -> Path:
    def corpus(name: str, count: int, sentences: int) -> dict[str, str]:
        return {
            f"path_{side}": str(
                write_text(folder / f"{name}.{side}", language, count, sentences, preset)
            )
            for side, language in (("src", "en"), ("tgt", "de"))
        }

    data = {"train": corpus("train", lines, 1), "valid": corpus("valid", *valid)}
    prefixes = {"save_data": str(folder / "data"), "save_model": str(folder / "model")}
    recipe = {"data": data, **prefixes, **TINY, **options}
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return folder / "recipe.yaml"


def draw_training(draw: random.Random, folder: Path) -> list[object]:
    recipe = write_recipe(
        folder,
        lines=draw.choice((200, 3000, 20000)),
        valid=draw.choice(((20, 1), (300, 1), (40, 10), (4, 100))),
        preset=draw.choice((None, None, 3, 6)),
        src_vocab_size=draw.choice(VOCABULARIES),
        train_steps=2,
        valid_metrics=["BLEU"],
        valid_beam_size=draw.choice((1, 1, 4)),
    )
    batch_size, batches = draw.choice(((256, 1), (4096, 1), (1024, 8), (128, 150)))
    return ["onmt-train", "-config", recipe, "-batch_size", batch_size, "-accum_count", batches]


def draw_translation(draw: random.Random, folder: Path) -> list[object]:
    beam = draw.choice((1, 1, 5, 5, 20, 100))
    members = draw.choice((1, 1, 2, 3))
    sentences = draw.choice((1, 1, 4, 12, 200))
    lines = max(1, draw.choice((30, 600, 4000)) // (beam * members * sentences))
    source = write_text(folder / "input", "en", lines, sentences, draw.choice((None, None, 3, 6)))
    if sentences == 200:
        (folder / "huge").touch()
    model = FOLDER / f"model-{draw.choice(VOCABULARIES)}/model"
    return [
        *("onmt-translate", "-src", source, "-model", *[model] * members),
        *(
            "-beam_size",
            beam,
            "-n_best",
            draw.choice((1, beam)),
            "-format",
            draw.choice(("text", "jsonl")),
        ),
    ]


def stated_floor(log: str) -> int | None:
    found = re.search(r"needs at least ([\d.]+) ([MG])iB", log)
    return None if found is None else round(float(found[1]) * (1024 if found[2] == "G" else 1))


def verdict_on(ended: Ended, limit: int, has_huge_lines: bool = False) -> str:
    if ended.peak_bytes > limit * MEBIBYTE:
        return "passed the limit"
    if ended.status == 2:
        return "refused at the start" if "memory" in ended.log.splitlines()[-1] else "was wrong"
    # A floor is stated for one sentence, and a stream does not tell its longest line in advance.
    if ended.status == 1 and has_huge_lines and "lines did not fit" in ended.log:
        return "refused a line of 200 sentences"
    is_whole = ended.status == 0 and not re.search("skipped|not fit", ended.log)
    return "did its work" if is_whole else "left work undone"


def run_case(number: int) -> Outcome:
    draw = random.Random(number)
    folder = FOLDER / str(number)
    folder.mkdir()
    trains = number % 2 == 0
    command = (draw_training if trains else draw_translation)(draw, folder)
    command += ["-threads", draw.choice((0, 1, 2, 4))]
    # A limit that lets the command get as far as its plan, and that few plans fit in.
    limit = 180 if trains else 170
    ended = run_program(folder, [*command, "-memory_limit", f"{limit}MiB"])
    if "run onmt-preprocess" in ended.log:
        run_program(folder, ["onmt-preprocess", *command[1:3]])
        ended = run_program(folder, [*command, "-memory_limit", f"{limit}MiB"])
    floor = stated_floor(ended.log)
    if floor is not None and verdict_on(ended, limit) == "refused at the start":
        limit = floor + draw.randrange(4)
        ended = run_program(folder, [*command, "-memory_limit", f"{limit}MiB"])
    verdict = verdict_on(ended, limit, (folder / "huge").exists())
    if verdict == "did its work":
        shutil.rmtree(folder)
    else:
        print(f"Case {number} {verdict} at {limit} MiB:", *command, file=sys.stderr)
    return Outcome(
        "Training" if trains else "Translation", verdict, ended.peak_bytes / MEBIBYTE / limit
    )


def sweep(cases: int) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    for size in VOCABULARIES:
        folder = FOLDER / f"model-{size}"
        folder.mkdir(parents=True)
        recipe = write_recipe(
            folder,
            20000,
            (10, 1),
            None,
            src_vocab_size=size,
            train_steps=60,
            batch_size=512,
            warmup_steps=20,
        )
        if run_program(folder, ["onmt-train", "-config", recipe, "-threads", 2]).status != 0:
            sys.exit(f"error: training failed; see {folder}/log")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(run_case, range(cases)))
    print_head("Work", "Outcome", "Cases", "Highest peak / limit")
    for (work, verdict), count in sorted(Counter(each[:2] for each in outcomes).items()):
        highest = max(each.share_of_limit for each in outcomes if each[:2] == (work, verdict))
        print_row(work, verdict, count, f"{highest:.3f}")
    if any(
        each.verdict in ("passed the limit", "left work undone", "was wrong") for each in outcomes
    ):
        sys.exit(f"error: some cases failed; their files are in {FOLDER}")
