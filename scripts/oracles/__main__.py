"""The command line of scripts/check-transforms."""

import argparse
import contextlib
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from subword_nmt import apply_bpe

from oracles.cases import Case, Lines, all_cases, learn_models, words

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures/transforms"


def read_lines(path: Path) -> list[str]:
    lines = path.read_bytes().decode().replace("\r", " ").replace("\t", " ").split("\n")
    return [" ".join(words(line)) for line in lines if words(line)]


def scrambled(lines: Lines, count: int) -> list[str]:
    """Scraps of the lines, joined at random, for what no sentence would bring together."""
    text, draw = " ".join(lines), random.Random(1)
    scraps = (
        "".join(text[(start := draw.randrange(len(text))) : start + 3] for _ in range(8))
        for _ in range(count)
    )
    return [" ".join(words(f"a {line}")) for line in scraps]


def run_ours(case: Case, count: int) -> list[str]:
    recipe = {
        "data": {"text": {"path_src": "text", "path_tgt": "text"}},
        "save_data": "run/data",
        "overwrite": True,
        "dump_samples": True,
        "n_sample": count,
        "src_vocab_size": 0,
        **case.options,
    }
    Path("recipe.yaml").write_text(json.dumps(recipe))
    command = [str(ROOT / "build/bin/onmt-preprocess"), "-config", "recipe.yaml"]
    finished = subprocess.run(command, capture_output=True, check=False)
    if finished.returncode != 0:
        sys.exit(finished.stderr.decode())
    return read_lines(Path("run/sample/text.sample.src"))


def compare(lines: Lines) -> bool:
    Path("text").write_text("".join(f"{line}\n" for line in lines))
    learn_models(lines, 6000)
    all_agree = True
    for case in all_cases(lines):
        expected = [line for line in case.transform(lines) if line]
        ours = run_ours(case, len(lines))
        missing, extra = Counter(expected) - Counter(ours), Counter(ours) - Counter(expected)
        print(f"{missing.total()} of {len(expected)} lines differ: {case.options}", flush=True)
        for label, differing in (("expected", missing), ("ours", extra)):
            for line in list(differing)[:3]:
                print(f"  {label}: {line!r}")
        all_agree &= ours == expected
    return all_agree


def write_fixtures() -> None:
    lines = read_lines(Path("sentences.txt"))
    learn_models(lines, 300)
    cases = []
    for case in all_cases(lines):
        tokens = case.transform(lines)
        restored = [case.restore(words(line)) for line in tokens] if case.restore else None
        cases.append({"options": case.options, "tokens": tokens, "restored": restored})
    random.seed(1)
    with Path("merges.txt").open() as merges:
        model = apply_bpe.BPE(merges)
    draws = Counter(model.segment("singing", dropout=0.3) for _ in range(100000))
    content = {"cases": cases, "bpe_dropout_0.3": dict(draws.most_common())}
    Path("expected.json").write_text(json.dumps(content, ensure_ascii=False, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/check-transforms",
        description="Compares the transforms, line by line, with pyonmttok, subword-nmt, "
        "spm_encode and OpenNMT-py. The tests' own sentences, and scraps of them, are added.",
    )
    parser.add_argument("text", nargs="*", type=Path, help="UTF-8 files, a sentence a line")
    parser.add_argument(
        "--write-fixtures",
        action="store_true",
        help="instead, store those tools' results for the tests in tests/fixtures/transforms",
    )
    arguments = parser.parse_args()
    if arguments.write_fixtures:
        with contextlib.chdir(FIXTURES):
            write_fixtures()
        return
    own = read_lines(FIXTURES / "sentences.txt")
    lines = (
        own + scrambled(own, 5000) + [line for path in arguments.text for line in read_lines(path)]
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sys.exit(0 if compare(lines) else 1)


main()
