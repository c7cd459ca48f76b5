"""Compares published models, and random ones of every family, with Transformers and CTranslate2."""

import argparse
import logging
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import ctranslate2  # type: ignore[import-not-found]
import torch
import transformers
from huggingface_hub import snapshot_download

from oracles.imports.marian import TAGS, Marian
from oracles.imports.peer import Pair
from oracles.published.fixtures import write_fixtures
from oracles.published.peer import Published, logit_gap, our_ids, our_translations
from oracles.published.random_models import FAMILIES, Material, make_family
from oracles.toy_models import make_pairs, run, train

TOLERANCE = 1e-3
LINES = 20
LENGTH = 20
LIMITS = ("-max_length", LENGTH, "-max_length_ratio", 0)
REAL = {
    "google-t5/t5-small": "translate English to German: ",
    "google/flan-t5-small": "translate English to German: ",
    "facebook/bart-large-cnn": "",
}
OWN: dict[str, dict[str, object]] = {
    "pre-norm, tied": {"share_embeddings": True, "share_decoder_embeddings": True},
    "post-norm, untied, biases": {
        "norm_position": "post",
        "add_qkvbias": True,
        "add_ffnbias": True,
    },
    "learned positions": {
        "position_encoding_type": "Learned",
        "embedding_norm": True,
        "add_source_eos": True,
    },
}


def read_lines(path: Path) -> list[str]:
    """Trimmed, and with no tabs or other line ends inside, as our readers give them."""
    text = path.read_text(encoding="utf-8-sig").translate(dict.fromkeys(b"\t\x85", " "))
    return [line.strip(" \r") for line in text.split("\n") if line.strip()]


def download(name: str, *patterns: str) -> Path:
    return Path(
        snapshot_download(
            name,
            allow_patterns=["*.json", "*.model", "merges.txt", *patterns],
            ignore_patterns=["*/*"],
        )
    )


def agreeing(ours: Sequence[object], theirs: Sequence[object]) -> int:
    return sum(left == right for left, right in zip(ours, theirs, strict=True))


def compare_ids(peer: Published, model: Path, lines: Sequence[str]) -> Iterator[tuple[str, bool]]:
    pairs = [(line, line) for line in lines]
    opening = len(peer.opening())
    sources = peer.tokenizer([peer.tag + line for line in lines])["input_ids"]
    targets = peer.tokenizer(text_target=list(lines), add_special_tokens=False)["input_ids"]
    ours = [(ids["source"], ids["target"][opening:]) for ids in our_ids(model, pairs)]
    same = agreeing(ours, list(zip(sources, targets, strict=True)))
    yield f"ids {same}/{len(lines)}", same == len(lines)


def compare_outputs(
    peer: Published, model: Path, pairs: Sequence[Pair]
) -> Iterator[tuple[str, bool]]:
    gap = logit_gap(peer, model, pairs)
    yield f"logits {gap:.0e}", gap < TOLERANCE
    lines = [source for source, _ in pairs]
    # The folder's other settings for search stay as they are, on both sides.
    peer.model.generation_config.min_length = 0
    for beam in (1, 4):
        theirs = [peer.translate(line, beam, LENGTH) for line in lines]
        same = agreeing(our_translations(model, lines, "-beam_size", beam, *LIMITS), theirs)
        yield f"beam {beam} {same}/{len(lines)}", same == len(lines)


def compare_exports(
    peer: Published, model: Path, pairs: Sequence[Pair]
) -> Iterator[tuple[str, bool]]:
    folder = model.with_name("transformers")
    run("onmt-model", "release", "-model", model, "-output", folder, "-format", "huggingface")
    exported = Published(folder, tag=peer.tag)
    gap = logit_gap(exported, model, pairs)
    yield f"export {gap:.0e}", gap < TOLERANCE

    folder = model.with_name("ctranslate2")
    run("onmt-model", "release", "-model", model, "-output", folder, "-format", "ctranslate2")
    translator = ctranslate2.Translator(str(folder), compute_type="float32")
    tokens = peer.tokenizer.convert_ids_to_tokens
    gap = 0.0
    for ids in map(peer.ids, pairs):
        source = ids["source"][:-1] if ids["source"][-1] == peer.end else ids["source"]
        found = translator.score_batch([tokens(source)], [tokens(ids["target"][1:])])[0].log_probs
        gold = torch.tensor([*ids["target"][1:], peer.end])[:, None]
        gap = max(
            gap,
            float(
                (peer.logits(ids).log_softmax(1).gather(1, gold)[:, 0] - torch.tensor(found))
                .abs()
                .max()
            ),
        )
    yield f"CTranslate2 {gap:.0e}", gap < TOLERANCE


def compare_trimmed(
    peer: Published, model: Path, pairs: Sequence[Pair]
) -> Iterator[tuple[str, bool]]:
    """Its export must cut the text into as many tokens, and give them the same logits."""
    trimmed, folder = model.with_name("trimmed"), model.with_name("transformers")
    whole = our_ids(model, pairs)
    texts = ("-src", model.with_name("pairs.src"), "-tgt", model.with_name("pairs.tgt"))
    run("onmt-model", "trim", "-model", model, "-output", trimmed, *texts)
    run("onmt-model", "release", "-model", trimmed, "-output", folder, "-format", "huggingface")
    smaller = Published(folder, tag=peer.tag)
    gap = logit_gap(smaller, trimmed, pairs)
    for before, after in zip(whole, map(smaller.ids, pairs), strict=True):
        gap = max(
            gap,
            float(
                (
                    peer.logits(before)[:, before["target"]]
                    - smaller.logits(after)[:, after["target"]]
                )
                .abs()
                .max()
            ),
        )
    yield f"trimmed {gap:.0e}", gap < TOLERANCE


def report(label: str, *comparisons: Iterator[tuple[str, bool]]) -> bool:
    results = [result for comparison in comparisons for result in comparison]
    print(
        f"{label}:",
        ", ".join(text + ("" if holds else " FAILS") for text, holds in results),
        flush=True,
    )
    return all(holds for _, holds in results)


def check_folder(
    label: str, peer: Published, model: Path, pairs: Sequence[Pair], lines: Sequence[str]
) -> bool:
    run("onmt-model", "import", "-model", peer.path, "-output", model)
    comparisons = (compare_outputs, compare_exports, compare_trimmed)
    return report(
        label,
        compare_ids(peer, model, lines),
        *(compare(peer, model, pairs) for compare in comparisons),
    )


def compare_marian(
    scratch: Path, training: Sequence[Pair], pairs: Sequence[Pair], **options: bool
) -> Iterator[tuple[str, bool]]:
    """Transformers gives Marian's padding some probability, so this model gives it none."""
    torch.manual_seed(1)
    marian = Marian(Path(tempfile.mkdtemp(dir=scratch)) / "marian", training, 1000, **options)  # type: ignore[arg-type]
    marian.model.final_logits_bias[0, marian.model.config.pad_token_id] = -1e4
    marian.model.final_logits_bias[0, marian.end] += 3
    marian.model.generation_config.forced_eos_token_id = None
    marian.model.save_pretrained(marian.path)
    lines = [f"{TAGS[0]} {source}" for source, _ in pairs]
    for beam in (1, 4):
        found = [
            marian.model.generate(
                **marian.tokenizer([line], return_tensors="pt"),
                num_beams=beam,
                max_new_tokens=LENGTH,
            )[0]
            for line in lines
        ]
        theirs = [
            " ".join(
                marian.tokenizer.decode(ids[1:-1] if ids[-1] == marian.end else ids[1:]).split()
            )
            for ids in found
        ]
        same = agreeing(
            our_translations(
                marian.path,
                [source for source, _ in pairs],
                "-tgt_lang",
                "de",
                "-beam_size",
                beam,
                *LIMITS,
            ),
            theirs,
        )
        yield f"beam {beam} {same}/{len(lines)}", same == len(lines)
    model, folder = scratch / "imported", scratch / "transformers"
    run("onmt-model", "import", "-model", marian.path, "-output", model)
    run("onmt-model", "release", "-model", model, "-output", folder, "-format", "huggingface")
    marian.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    marian.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
    gap = logit_gap(marian, model, pairs)
    yield f"export {gap:.0e}", gap < TOLERANCE


def compare_own(folder: Path, options: dict[str, object]) -> Iterator[tuple[str, bool]]:
    prefix = train(folder, {"transforms": ["tokenize"], "share_vocab": True, **options})
    model, exported = folder / "released", folder / "transformers"
    run("onmt-model", "release", "-model", prefix, "-output", model)
    run("onmt-model", "release", "-model", model, "-output", exported, "-format", "huggingface")
    peer, pairs = Published(exported), make_pairs(LINES, seed=2)
    gap = logit_gap(peer, model, [*pairs, ("kalo ß", "日本")])
    yield f"{type(peer.model).__name__} {gap:.0e}", gap < TOLERANCE
    lines = [source for source, _ in pairs]
    same = agreeing(
        our_translations(model, lines, "-beam_size", 1, *LIMITS),
        [peer.translate(line, 1, LENGTH) for line in lines],
    )
    yield f"beam 1 {same}/{len(lines)}", same == len(lines)


def check(scratch: Path, names: Sequence[str], more: Sequence[Path]) -> Iterator[bool]:
    training, test = (
        [read_lines(Path(f"corpora/multi30k/{part}.{language}")) for language in ("en", "de")]
        for part in ("val", "test2016")
    )
    pairs = list(zip(*test, strict=True))[:LINES]
    lines = [*test[0], *test[1], *(line for path in more for line in read_lines(path))]
    material = Material(
        lines[::2],
        size=8000 if more else 1000,
        width=32,
        layers=2,
        t5=download("google-t5/t5-small"),
        bart=download("facebook/bart-large-cnn"),
        xlm_roberta=download("FacebookAI/xlm-roberta-base"),
    )
    model = scratch / "imported"
    for name in names:
        if name in REAL:
            peer = Published(download(name, "model.safetensors"))
            yield check_folder(
                name,
                peer,
                model,
                [(REAL[name] + source, target) for source, target in pairs],
                lines,
            )
        elif name in FAMILIES:
            yield check_folder(
                f"random {name}", make_family(name, scratch, material), model, pairs, lines
            )
        elif name == "marian":
            for shares in (True, False):
                yield report(
                    f"random marian, shared: {shares}",
                    compare_marian(
                        scratch,
                        list(zip(*training, strict=True)),
                        pairs,
                        share_encoder_decoder_embeddings=shares,
                    ),
                )
        else:
            for index, (label, options) in enumerate(OWN.items()):
                yield report(f"our own, {label}", compare_own(scratch / f"own{index}", options))


def main() -> None:
    everything = [*FAMILIES, "marian", "own", *REAL]
    parser = argparse.ArgumentParser(prog="scripts/check-published", description=__doc__)
    parser.add_argument("--write-fixtures", action="store_true", help="renew the tests' models")
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument("--more", nargs="+", type=Path, default=[], help="more text for the ids")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.write_fixtures:
            write_fixtures(Path(scratch))
        elif False in list(check(Path(scratch), arguments.only, arguments.more)):
            sys.exit("error: a model differs from its original")


main()
