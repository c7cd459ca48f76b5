"""Compares SmolLM2, and random language models of each class, with Transformers and CTranslate2."""

import argparse
import hashlib
import json
import logging
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import transformers
from huggingface_hub import snapshot_download

from oracles.imports.peer import Pair
from oracles.language_models import comparisons
from oracles.language_models.commands import CommandError, Ours
from oracles.language_models.comparisons import Findings, Greedy, prompts_of
from oracles.language_models.fixtures import write_fixtures
from oracles.language_models.peer import LanguageModel
from oracles.language_models.random_models import make_model
from oracles.language_models.variants import PLAIN, REFUSED, VARIANTS

REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = Path(".cache/language-models")
BATCH = 20


def read_lines(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return [line.strip() for line in lines if line.strip()]


def report(label: str, *parts: Findings) -> bool:
    findings: list[tuple[str, bool]] = []
    for part in parts:
        try:
            findings.extend(part)
        except CommandError as error:
            findings.append((str(error), False))
    texts = (text + ("" if holds else " FAILS") for text, holds in findings)
    print(f"{label}:", ", ".join(texts), flush=True)
    return all(holds for _, holds in findings)


def check_random(kind: str, commands: Path | None, test: Sequence[Pair]) -> Iterator[bool]:
    lines = [line for pair in test[:200] for line in pair]
    pairs, length = test[:12], 20
    for trait, settings in VARIANTS[kind].items():
        label = f"{kind}, {trait}"
        with tempfile.TemporaryDirectory() as scratch:
            peer = make_model(kind, Path(scratch, kind), lines, PLAIN | settings)
            ours = Ours(Path(scratch, "imported.safetensors"), commands)
            try:
                ours.import_from(peer.path)
            except CommandError as error:
                yield report(label, iter([(str(error), False)]))
                continue
            prompts = prompts_of(peer, pairs)
            greedy = Greedy(pairs, length, prompts, peer.greedy(prompts, length))
            yield report(
                label,
                comparisons.compare_ids(peer, ours, pairs),
                comparisons.compare_logits(peer, ours, pairs),
                comparisons.compare_scores(peer, ours, pairs),
                comparisons.compare_greedy(peer, ours, greedy),
                comparisons.compare_transformers_export(peer, ours, greedy),
                comparisons.compare_ctranslate2_export(peer, ours, greedy),
            )
    for key, settings in REFUSED.get(kind, {}).items():
        with tempfile.TemporaryDirectory() as scratch:
            peer = make_model(kind, Path(scratch, kind), lines, PLAIN | settings)
            ours = Ours(Path(scratch, "imported.safetensors"), commands)
            yield report(f"{kind}, {key}", comparisons.expect_refusal(peer, ours, key))


def cached_greedy(peer: LanguageModel, pairs: Sequence[Pair], length: int) -> Greedy:
    prompts = prompts_of(peer, pairs)
    # The folder's name is the model's revision.
    key = json.dumps([transformers.__version__, peer.path.name, length, prompts])
    file = CACHE / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
    if not file.exists():
        batches = (prompts[start : start + BATCH] for start in range(0, len(prompts), BATCH))
        answers = [answer for batch in batches for answer in peer.greedy(batch, length)]
        CACHE.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(answers))
    return Greedy(pairs, length, prompts, json.loads(file.read_text()))


def check_real(commands: Path | None, test: Sequence[Pair], texts: Sequence[Path]) -> bool:
    patterns = ["*.json", "merges.txt", "model.safetensors"]
    peer = LanguageModel(
        Path(snapshot_download(REAL, allow_patterns=patterns, ignore_patterns=["*/*"]))
    )
    more = [[(line, line) for line in read_lines(path)] for path in texts]
    sample = [*test[:8], *(pair for pairs in more for pair in pairs[:3])]
    greedy = cached_greedy(peer, test[:200], length=32)
    with tempfile.TemporaryDirectory() as scratch:
        ours = Ours(Path(scratch, "imported.safetensors"), commands)
        ours.import_from(f"hf:{REAL}")
        return report(
            REAL,
            *(comparisons.compare_ids(peer, ours, pairs) for pairs in [test, *more]),
            comparisons.compare_logits(peer, ours, sample),
            comparisons.compare_scores(peer, ours, test[:8]),
            comparisons.compare_greedy(peer, ours, greedy, share=0.99),
            comparisons.compare_transformers_export(peer, ours, greedy.first(BATCH)),
            comparisons.compare_ctranslate2_export(peer, ours, greedy.first(BATCH)),
        )


def check(names: Sequence[str], commands: Path | None, texts: Sequence[Path]) -> Iterator[bool]:
    sides = (read_lines(Path(f"corpora/multi30k/test2016.{side}")) for side in ("en", "de"))
    test = [(source, target) for source, target in zip(*sides, strict=True)]
    for name in names:
        if name == REAL:
            yield check_real(commands, test, texts)
        else:
            yield from check_random(name, commands, test)


def main() -> None:
    everything = [*VARIANTS, REAL]
    parser = argparse.ArgumentParser(prog="scripts/check-language-models", description=__doc__)
    parser.add_argument("--commands", type=Path, help="a folder with the programs to check")
    parser.add_argument("--write-fixtures", action="store_true", help="renew the tests' models")
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument("--text", type=Path, help="a folder of *.txt files, for SmolLM2's ids")
    arguments = parser.parse_args()
    texts = sorted(arguments.text.glob("*.txt")) if arguments.text else []
    if arguments.text and not texts:
        parser.error(f"{arguments.text} has no *.txt files")
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()
    try:
        if arguments.write_fixtures:
            write_fixtures()
        elif False in list(check(arguments.only, arguments.commands, texts)):
            sys.exit("error: a model differs from its original")
    except CommandError as error:
        sys.exit(f"error: {error}")


main()
