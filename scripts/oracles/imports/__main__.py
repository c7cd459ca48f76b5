"""Imports models of every kind, and compares ids, logits and translations on real text."""

import argparse
import json
import logging
import subprocess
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
from oracles.imports.opennmt_py import CODINGS, OpennmtPy, prepare
from oracles.imports.peer import Pair, Peer, gold_score
from oracles.imports.seeds import write_seeds
from oracles.models import ABSOLUTE, RNN, VARIANTS
from oracles.toy_models import run, write_pairs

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


def our_ids(model: Path, pairs: Sequence[Pair], logits: Path) -> list[Any]:
    files = write_pairs(model.with_name("pairs"), pairs)
    command = ["build/tools/model-logits", str(model), *map(str, files), str(logits)]
    return list(map(json.loads, subprocess.check_output(command).splitlines()))


def compare(label: str, peer: Peer, model: Path, pairs: Sequence[Pair]) -> bool:
    run("onmt-model", "import", "-model", peer.path, "-output", model)
    found = zip(our_ids(model, pairs, Path("/dev/null")), pairs, strict=True)
    differing = sum(ids != peer.ids(pair) for ids, pair in found)

    few = pairs[:LOGIT_PAIRS]
    our_ids(model, few, model.with_name("logits"))
    ours = torch.frombuffer(bytearray(model.with_name("logits").read_bytes()), dtype=torch.float32)
    theirs = torch.cat([peer.logits(peer.ids(pair)).flatten() for pair in few])
    worst = float((ours - theirs).abs().max()) if ours.shape == theirs.shape else float("inf")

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
