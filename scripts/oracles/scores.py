"""Compares `onmt-model score` with sacreBLEU."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from oracles.score_sentences import PAIRS, WITH_LINE_FEEDS

ROOT = Path(__file__).parents[2]
FIXTURE = ROOT / "tests/fixtures/scores/expected.json"
MODEL_COMMAND = ROOT / "build/bin/onmt-model"
MULTI30K = [
    ROOT / f"corpora/multi30k/{part}.{language}"
    for part in ("val", "test2016")
    for language in ("de", "en")
]
TOKENIZERS = ("13a", "zh", "char", "none")
TOLERANCE = 0.005

Lines = Sequence[str]
Report = dict[str, Any]


def read_lines(path: Path) -> list[str]:
    """Without a byte order mark, which we take for the encoding's and sacreBLEU for text."""
    return path.read_bytes().decode("utf-8-sig").removesuffix("\n").split("\n")


def with_noise(references: Lines) -> list[str]:
    """Loses, replaces and repeats some words of each line, and then some characters."""
    draw = random.Random(1)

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
    chrf = CHRF(lowercase=lowercase).corpus_score(hypotheses, [references])
    for tokenizer in TOKENIZERS:
        metric = BLEU(tokenize=tokenizer, lowercase=lowercase, force=True)
        bleu = metric.corpus_score(hypotheses, [references])
        yield {
            "bleu": bleu.score,
            "chrf": chrf.score,
            "bleu_tokenizer": tokenizer,
            "lowercase": lowercase,
            "lines": len(references),
            "precisions": bleu.precisions,
            "brevity_penalty": bleu.bp,
            "hyp_length": bleu.sys_len,
            "ref_length": bleu.ref_len,
        }


def our_report(hypotheses: Path, references: Path, tokenizer: str, lowercase: bool) -> Report:
    command = [str(MODEL_COMMAND), "score", "-hyp", str(hypotheses), "-ref", str(references)]
    command += ["-bleu_tokenizer", tokenizer, *(["-lowercase"] if lowercase else [])]
    finished = subprocess.run(command, capture_output=True, check=False)
    if finished.returncode != 0:
        sys.exit(finished.stderr.decode())
    report: Report = json.loads(finished.stdout)
    return report


def differences(reference_file: Path) -> Iterator[float]:
    references = read_lines(reference_file)
    hypotheses = with_noise(references)
    with tempfile.TemporaryDirectory() as folder:
        hypothesis_file = Path(folder) / "hypotheses"
        hypothesis_file.write_bytes("".join(f"{line}\n" for line in hypotheses).encode())
        for lowercase in (False, True):
            for theirs in their_reports(hypotheses, references, lowercase):
                tokenizer = theirs["bleu_tokenizer"]
                ours = our_report(hypothesis_file, reference_file, tokenizer, lowercase)
                yield from (abs(ours[metric] - theirs[metric]) for metric in ("bleu", "chrf"))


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
    one_item_a_line = (
        f'"{name}": [\n' + ",\n".join(json.dumps(item) for item in items) + "\n]"
        for name, items in sections.items()
    )
    FIXTURE.parent.mkdir(exist_ok=True)
    FIXTURE.write_text("{" + ",\n".join(one_item_a_line) + "}\n")


def check(write_fixtures: bool, more_references: Sequence[Path] = ()) -> bool:
    """Whether BLEU and chrF agree for every tokenizer, with and without lower-casing."""
    if write_fixtures:
        write_fixture()
    all_agree = True
    for path in (*MULTI30K, *more_references):
        largest = max(differences(path))
        print(f"{path.name}: BLEU and chrF differ by at most {largest:.1e}", flush=True)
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
