"""Compares `onmt-model score` with sacreBLEU."""

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sacrebleu.metrics.bleu import BLEU

from oracles.score_comparisons import (
    Lines,
    Report,
    fixture_sections,
    their_comparison,
    their_report,
)
from oracles.score_sentences import PAIRS, WITH_LINE_FEEDS

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures/scores"
MODEL_COMMAND = ROOT / "build/bin/onmt-model"
MULTI30K = [
    ROOT / f"corpora/multi30k/{part}.{language}"
    for part in ("val", "test2016")
    for language in ("de", "en")
]
TOKENIZERS = ("13a", "zh", "char", "none")
# sacreBLEU resamples in float32. A p-value moves in steps of 0.001, so it must be the same.
TOLERANCE = 0.0001


def read_lines(path: Path) -> list[str]:
    """Without a byte order mark, which we take for the encoding's and sacreBLEU for text."""
    return path.read_bytes().decode("utf-8-sig").removesuffix("\n").split("\n")


def with_noise(references: Lines, seed: int = 1) -> list[str]:
    """Loses, replaces and repeats some words of each line, and then some characters."""
    draw = random.Random(seed)

    def disturb(items: Sequence[str], pool: Sequence[str], rate: float) -> Iterator[str]:
        for item in items:
            if draw.random() < rate:
                yield from draw.choice([[], [], [draw.choice(pool)], [item, item]])
            else:
                yield item

    text = " ".join(references).replace("\r", "")
    words = text.split()
    lines = (" ".join(disturb(line.split(), words, 0.2)) for line in references)
    return ["".join(disturb(line, text, 0.03)) for line in lines]


def their_reports(hypotheses: Lines, references: Lines, lowercase: bool) -> Iterator[Report]:
    """What `onmt-model score` should print with each tokenizer."""
    return (their_report(hypotheses, [references], name, lowercase) for name in TOKENIZERS)


def our_reports(*arguments: str | Path) -> list[Report]:
    finished = subprocess.run(
        [MODEL_COMMAND, "score", *arguments], capture_output=True, check=False
    )
    if finished.returncode != 0:
        sys.exit(finished.stderr.decode())
    return [json.loads(line) for line in finished.stdout.splitlines()]


def gap(ours: object, theirs: object) -> float:
    """The largest difference between two reports' numbers, or infinity if anything else differs."""
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        return max(gap(ours[key], theirs[key]) for key in ours)
    if isinstance(ours, list) and isinstance(theirs, list):
        return max(gap(*pair) for pair in zip(ours, theirs, strict=True))
    if isinstance(ours, float) and isinstance(theirs, float):
        return abs(ours - theirs)
    return 0 if ours == theirs else math.inf


def write_lines(path: Path, lines: Lines) -> str:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return str(path)


def differences(reference_file: Path) -> Iterator[float]:
    references = read_lines(reference_file)
    hypotheses, rival, second_references = (with_noise(references, seed) for seed in (1, 2, 3))
    with tempfile.TemporaryDirectory() as folder:
        systems = {
            write_lines(Path(folder, name), lines): lines
            for name, lines in (("first", hypotheses), ("rival", rival))
        }
        for lowercase in (False, True):
            for theirs in their_reports(hypotheses, references, lowercase):
                flags = ["-bleu_tokenizer", theirs["bleu_tokenizer"], f"-lowercase={lowercase}"]
                ours = our_reports("-hyp", Path(folder, "first"), "-ref", reference_file, *flags)
                yield gap(ours, [theirs])
        second_file = write_lines(Path(folder, "second"), second_references)
        yield gap(
            our_reports("-ter", "-hyp", *systems, "-ref", reference_file, second_file),
            their_comparison(systems, [references, second_references]),
        )


def their_tokens(text: str, tokenizer: str) -> str:
    # sacreBLEU strips a line's end before it tokenizes, and splits the result afterwards.
    return " ".join(BLEU(tokenize=tokenizer).tokenizer(text.rstrip()).split())


def zh_ranges() -> list[list[int]]:
    """The first and last code of each run of characters that zh parts from their neighbours."""
    tokenize = BLEU(tokenize="zh").tokenizer
    ranges: list[list[int]] = []
    for code in range(0x80, 0x30000):
        if " " not in tokenize(f"a{chr(code)}a"):
            continue
        if ranges and ranges[-1][1] == code - 1:
            ranges[-1][1] = code
        else:
            ranges.append([code, code])
    return ranges


def write_fixture() -> None:
    hypotheses, references = zip(*PAIRS, strict=True)
    sections: dict[str, list[Any]] = {
        "tokens": [
            {"text": text, **{name: their_tokens(text, name) for name in TOKENIZERS}}
            for text in (*hypotheses, *references, *WITH_LINE_FEEDS)
        ],
        "zh_ranges": zh_ranges(),
        "pairs": [
            {
                "hypothesis": hypothesis,
                "reference": reference,
                "report": next(their_reports([hypothesis], [reference], lowercase=False)),
            }
            for hypothesis, reference in PAIRS
        ],
        "reports": [
            report
            for lowercase in (False, True)
            for report in their_reports(hypotheses, references, lowercase)
        ],
    }
    write_sections(FIXTURES / "expected.json", sections)
    write_sections(FIXTURES / "comparisons.json", fixture_sections())


def write_sections(path: Path, sections: dict[str, list[Any]]) -> None:
    one_item_a_line = (
        f'"{name}": [\n' + ",\n".join(json.dumps(item) for item in items) + "\n]"
        for name, items in sections.items()
    )
    path.parent.mkdir(exist_ok=True)
    path.write_text("{" + ",\n".join(one_item_a_line) + "}\n")


def check(write_fixtures: bool, more_references: Sequence[Path] = ()) -> bool:
    """Whether all figures agree, for every tokenizer and casing, and in a paired test."""
    if write_fixtures:
        write_fixture()
    all_agree = True
    for path in (*MULTI30K, *more_references):
        largest = max(differences(path))
        print(f"{path.name}: the figures differ by at most {largest:.1e}", flush=True)
        all_agree &= largest < TOLERANCE
    return all_agree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write-fixtures", action="store_true", help="renew the tests' values")
    parser.add_argument("files", nargs="*", type=Path, help="references besides Multi30k")
    arguments = parser.parse_args()
    sys.exit(0 if check(arguments.write_fixtures, arguments.files) else 1)


if __name__ == "__main__":
    main()
