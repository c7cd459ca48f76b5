"""Imports models of every kind, and compares ids, logits and translations on real text."""

import argparse
import logging
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2  # type: ignore[import-not-found]
import torch
import transformers

from oracles.imports.fixtures import write_fixtures
from oracles.imports.marian import TAGS, Marian
from oracles.imports.marian_npz import NPZ_VARIANTS, marian_translations, train_marian
from oracles.imports.opennmt_py import CODINGS, OpennmtPy, prepare
from oracles.imports.peer import Pair, Peer, gold_score
from oracles.imports.recorded import RECORDED, Recorded
from oracles.imports.seeds import write_seeds
from oracles.models import ABSOLUTE, RNN, VARIANTS
from oracles.published.peer import logit_gap, our_ids, our_translations
from oracles.toy_models import make_pairs, run, write_pairs

TOLERANCE = 1e-4
LOGIT_PAIRS = 20
LENGTH = 12
PLAIN = ("-precision", "fp32", "-threads", 1, "-length_penalty", "none")
MORE_VARIANTS = [
    f"{ABSOLUTE} -optim adam -save_format safetensors",
    f"{RNN} -optim adam -save_format safetensors",
]
MARIANS: list[dict[str, Any]] = [
    {},
    {"form": "older", "share_encoder_decoder_embeddings": False},
    {"form": "half", "activation_function": "relu"},
    {"form": "zip", "activation_function": "gelu", "tie_word_embeddings": False},
    {"form": "zip", "width": 512, "layers": 6},
]


def read_pairs(source: Path, target: Path) -> list[Pair]:
    sides = [path.read_text(encoding="utf-8").strip("\n").split("\n") for path in (source, target)]
    return [(left.strip(), right.strip()) for left, right in zip(*sides, strict=True)]


def compare(label: str, peer: Peer, model: Path, pairs: Sequence[Pair], *given: str) -> bool:
    run("onmt-model", "import", "-model", peer.path, "-output", model, *given)
    found = zip(our_ids(model, pairs), pairs, strict=True)
    differing = sum(ids != peer.ids(pair) for ids, pair in found)
    few = pairs[:LOGIT_PAIRS]
    worst = logit_gap(peer, model, few)

    source, target = write_pairs(model.with_name("pairs"), few)
    flags = ("-model", model, "-src", source, "-tgt", target, "-score_only", *PLAIN)
    scores = zip(run("onmt-translate", *flags).stdout.split(), few, strict=True)
    drift = max(abs(float(score) / gold_score(peer, pair) - 1) for score, pair in scores)
    print(f"ids differ in {differing} of {len(pairs)}, logits by {worst:.1e}, ", end="")
    print(f"scores by a share of {drift:.0e}: {label}", flush=True)
    return differing == 0 and worst < TOLERANCE and drift < TOLERANCE


def compare_translations(peer: Marian, model: Path, pairs: Sequence[Pair]) -> bool:
    source, _ = write_pairs(model.with_name("pairs"), pairs)
    limits = ("-beam_size", 1, "-max_length", LENGTH, "-max_length_ratio", 0)
    ours = run("onmt-translate", "-model", model, "-src", source, *limits, *PLAIN).stdout
    theirs = [peer.translate(line, LENGTH) for line, _ in pairs]
    same = sum(a == b["text"] for a, b in zip(ours.splitlines(), theirs, strict=True))

    folder = model.with_name("exported")
    run("onmt-model", "release", "-model", model, "-output", folder, "-format", "ctranslate2")
    results = ctranslate2.Translator(str(folder), compute_type="float32").translate_batch(
        [peer.tokenizer.tokenize(line) for line, _ in pairs],
        beam_size=1,
        max_decoding_length=LENGTH,
        min_decoding_length=0,
    )
    exported = sum(a.hypotheses[0] == b["tokens"] for a, b in zip(results, theirs, strict=True))
    print(f"  of {len(pairs)} greedy translations, {same} agree, and {exported} in CTranslate2")
    return bool(same == exported == len(pairs))


def compare_npz(folder: Path, model: Path, flags: str) -> bool:
    path = train_marian(folder, make_pairs(2000, seed=1), flags, width=16, layers=2)
    lines = [source for source, _ in make_pairs(LOGIT_PAIRS, seed=2)]
    run("onmt-model", "import", "-model", path, "-output", model)
    limits = ("-beam_size", 1, "-max_length_ratio", 0, "-with_score", "-length_penalty", "none")
    ours = [line.split("\t") for line in our_translations(model, lines, *limits)]
    both = list(zip(ours, marian_translations(path, lines), strict=True))
    same = sum(left[0] == right[0] for left, right in both)
    drift = max(abs(float(left[1]) - right[1]) for left, right in both)
    print(f"{same} of {len(lines)} translations agree, scores by {drift:.0e}: Marian {flags}")
    return same == len(lines) and drift < 10 * TOLERANCE  # It prints six digits.


def check(scratch: Path, training: list[Pair], test: list[Pair]) -> bool:
    model = scratch / "imported.safetensors"
    results = []
    prepare(scratch / "opennmt-py", training, 1000)
    for index, flags in enumerate(VARIANTS + MORE_VARIANTS):
        coding = list(CODINGS)[(index + 1) % len(CODINGS)]
        # The default model is large, and needs small weights.
        peer = OpennmtPy(scratch / "opennmt-py", f"m{index}", coding, flags or "-param_init 0.1")
        pairs = test if 0 < index <= len(CODINGS) else test[:LOGIT_PAIRS]
        results.append(compare(f"OpenNMT-py, {coding} {flags}", peer, model, pairs))

    for index, (toolkit, described) in enumerate(RECORDED):
        few = test[:LOGIT_PAIRS]
        recorded = Recorded(scratch / "opennmt-py", f"r{index}", toolkit, described, few)
        results.append(compare(f"{toolkit} {described}", recorded, model, few, *recorded.flags))
    for index, flags in enumerate(NPZ_VARIANTS):
        results.append(compare_npz(scratch / f"npz{index}", model, flags))

    starts = ["", f"{TAGS[0]} ", TAGS[1], ">>unknown<< "]
    tagged = [(starts[at % 4] + source, target) for at, (source, target) in enumerate(test)]
    for index, options in enumerate(MARIANS):
        torch.manual_seed(index)
        marian = Marian(scratch / f"marian{index}", training, 1000, **options)
        pairs = tagged if index < 2 else tagged[:LOGIT_PAIRS]
        results.append(compare(f"Marian {options}", marian, model, pairs))
        results.append(compare_translations(marian, model, tagged[:LOGIT_PAIRS]))
    return all(results)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/check-import", description=__doc__)
    parser.add_argument("--write-fixtures", action="store_true", help="renew the tests' models")
    parser.add_argument("--more", nargs=2, type=Path, metavar=("SOURCE", "TARGET"), help="text")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.write_fixtures:
            write_fixtures(Path(scratch))
            write_seeds()
            return
        corpus = Path("corpora/multi30k")
        test = read_pairs(corpus / "test2016.en", corpus / "test2016.de")
        test += read_pairs(*arguments.more) if arguments.more else []
        if not check(Path(scratch), read_pairs(corpus / "val.en", corpus / "val.de"), test):
            sys.exit("error: an imported model differs from its original")


main()
