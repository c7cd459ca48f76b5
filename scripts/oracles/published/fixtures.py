"""Writes the tests' tiny folders and tokenizers from made-up text, and the libraries' answers."""

import io
import itertools
import json
import shutil
from pathlib import Path
from typing import Any

import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as splitters
from transformers.convert_slow_tokenizer import import_protobuf

from oracles.published.random_models import FAMILIES, Material, make_family
from oracles.toy_models import make_pairs

FOLDER = Path("tests/fixtures/published")
LENGTH = 6
LINES = [
    "kalo  mipé 12345 KALO's nu-nu, (x)",
    " \u00a0\uff2b\uff21 ﬁ e\u0301 \u2460 日本 😀\u3000",
    "kalo<tag> <tag>mi [A]  nu \u03a3\u0391\u03a3 \u2581lo",
]
QWEN = r"(?i:'s|'t)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+(?!\S)|\s+"


def character_map(scratch: Path, lines: list[str]) -> bytes:
    """A few rules, of which one is the start of another."""
    rules = scratch / "rules.tsv"
    rules.write_text("FF2B\t4B\nFB01\t66 69\n65 301\tE9\nA0\t20\n3000\t20\n2460\t31\n28\t\n")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=30,
        hard_vocab_limit=False,
        normalization_rule_tsv=str(rules),
        minloglevel=2,
    )
    proto = import_protobuf().ModelProto()
    proto.ParseFromString(model.getvalue())
    found: bytes = proto.normalizer_spec.precompiled_charsmap
    return found


def tokenizer_cases(scratch: Path, lines: list[str]) -> list[dict[str, Any]]:
    """Between them, they have every component that is implemented."""
    bytes_alone = splitters.ByteLevel(add_prefix_space=False, use_regex=False)
    llama = [
        decoders.Replace("▁", " "),
        decoders.ByteFallback(),
        decoders.Fuse(),
        decoders.Strip(" ", 1, 0),
    ]
    splits = [
        splitters.Split(" ", "merged_with_previous"),
        splitters.Split(Regex("[,(]"), "merged_with_next"),
        splitters.Split("-", "removed"),
        splitters.Digits(),
    ]
    parts: list[tuple[str, list[Any], list[Any], Any]] = [
        (
            "unigram",
            [normalizers.Precompiled(character_map(scratch, lines))],
            [splitters.WhitespaceSplit(), splitters.Metaspace()],
            decoders.Metaspace(),
        ),
        (
            "unigram bytes",
            [normalizers.NFKC(), normalizers.Strip(), normalizers.Replace(Regex(" {2,}"), " ")],
            [splitters.Metaspace(prepend_scheme="first", split=False)],
            decoders.Sequence(llama),
        ),
        (
            "bpe bytes",
            [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")],
            [],
            decoders.Sequence(llama),
        ),
        ("bpe", [normalizers.NFD(), normalizers.Lowercase()], [splitters.Whitespace()], None),
        ("bpe", [normalizers.NFKD()], splits, decoders.Fuse()),
        (
            "level",
            [],
            [splitters.Digits(individual_digits=True), splitters.ByteLevel()],
            decoders.ByteLevel(),
        ),
        (
            "level",
            [normalizers.NFC()],
            [splitters.Split(Regex(QWEN), "isolated"), bytes_alone],
            decoders.ByteLevel(),
        ),
    ]
    cases = []
    for kind, normalizer, splitter, decoder in parts:
        is_unigram = kind.startswith("unigram")
        tokenizer = Tokenizer(
            models.Unigram()
            if is_unigram
            else models.BPE(unk_token="<unk>", fuse_unk=decoder is None)
        )
        tokenizer.normalizer = normalizers.Sequence(normalizer)
        tokenizer.pre_tokenizer = splitters.Sequence(splitter)
        tokenizer.decoder = decoder
        common: dict[str, Any] = {"special_tokens": ["<unk>"], "show_progress": False}
        alphabet = splitters.ByteLevel.alphabet() if kind == "level" else list("12345's")
        size = len(alphabet) + 40
        trainer = (
            trainers.UnigramTrainer(vocab_size=size, unk_token="<unk>", **common)
            if is_unigram
            else trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, **common)
        )
        tokenizer.train_from_iterator([*lines, *["12 345's"] * 50], trainer)
        described = json.loads(tokenizer.to_str())
        if kind.endswith("bytes"):
            vocabulary = described["model"]["vocab"]
            for token in (f"<0x{byte:02X}>" for byte in range(256)):
                vocabulary.append([token, 0.0]) if is_unigram else vocabulary.setdefault(
                    token, len(vocabulary)
                )
            described["model"]["byte_fallback"] = True
        tokenizer = Tokenizer.from_str(json.dumps(described))
        tokenizer.add_tokens(
            [
                AddedToken("<tag>", lstrip=True, normalized=False),
                AddedToken("[A]", rstrip=True, normalized=True),
            ]
        )
        encoded = [tokenizer.encode(line).ids for line in LINES]
        cases.append(
            {
                "tokenizer": json.loads(tokenizer.to_str()),
                "ids": encoded,
                "texts": [tokenizer.decode(ids) for ids in encoded],
            }
        )
    return cases


def write_lines_of_json(path: Path, entries: dict[str, Any]) -> None:
    lines = (
        f"{json.dumps(key)}: {json.dumps(each, separators=(',', ':'))}"
        for key, each in entries.items()
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_fixtures(scratch: Path) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    pairs = make_pairs(300, seed=1)
    lines = [line for pair in pairs for line in pair]
    pair = ("kalo mipé  x nunu lolo kaka", "MIPÉ")
    sources = [source for source, _ in pairs[:4]]
    expected = {}
    for name in FAMILIES:
        # Weights are drawn until the translations tell sentences and searches apart.
        for seed in itertools.count():
            shutil.rmtree(FOLDER / name, ignore_errors=True)
            peer = make_family(name, FOLDER, Material(lines, size=24, width=8, layers=1), seed)
            greedy, beam = (
                [peer.translate(line, size, LENGTH) for line in sources] for size in (1, 4)
            )
            text = "".join(greedy + beam)
            is_plain = text.isprintable() and "\ufffd" not in text
            if greedy != beam and len(set(beam) - {""}) > 1 and is_plain:
                break
        ids = peer.ids(pair)
        expected[name] = {
            "pair": pair,
            "ids": ids,
            # Those of the last position, which depend on all the others.
            "logits": [round(logit, 5) for logit in peer.logits(ids)[-1].tolist()],
            "lines": sources,
            "beam 1": greedy,
            "beam 4": beam,
        }
    write_lines_of_json(FOLDER / "expected.json", expected)
    cases = {f"case {index}": case for index, case in enumerate(tokenizer_cases(scratch, lines))}
    write_lines_of_json(FOLDER / "tokenizers.json", {"lines": LINES, **cases})
    print(f"Wrote {FOLDER}")
