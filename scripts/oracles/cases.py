"""Recipes' options, each with the outside tool that says what they should give."""

import io
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyonmttok
import sentencepiece
from onmt.transforms.clean import CleanTransform
from onmt.transforms.normalize import MosesPunctNormalizer
from subword_nmt import apply_bpe, learn_bpe

Lines = Sequence[str]
Options = dict[str, Any]

TOKENIZER_SETTINGS: list[Options] = [
    {"mode": "conservative"},
    {"mode": "conservative", "joiner_annotate": True, "segment_alphabet_change": True},
    {"mode": "aggressive", "joiner_annotate": True},
    {"mode": "aggressive", "spacer_annotate": True, "preserve_placeholders": True},
    {"mode": "aggressive", "spacer_annotate": True, "spacer_new": True, "segment_case": True},
    {
        "mode": "aggressive",
        "joiner_annotate": True,
        "joiner": "@@",
        "segment_case": True,
        "segment_numbers": True,
        "segment_alphabet": ["Han", "Katakana"],
        "segment_alphabet_change": True,
        "preserve_placeholders": True,
        "preserve_segmented_tokens": True,
    },
    {"mode": "char", "joiner_annotate": True, "joiner_new": True},
    {"mode": "space", "joiner_annotate": True, "preserve_placeholders": True},
    {"mode": "space", "spacer_annotate": True, "preserve_segmented_tokens": True},
    {"mode": "aggressive", "joiner_annotate": True, "case_markup": True},
    {
        "mode": "conservative",
        "spacer_annotate": True,
        "case_markup": True,
        "soft_case_regions": True,
    },
]


@dataclass(frozen=True)
class Case:
    options: Options
    transform: Callable[[Lines], list[str]]  # Tokens with spaces between; "" for a dropped line.
    restore: Callable[[list[str]], str] | None = None


def words(line: str) -> list[str]:
    return [word for word in line.split(" ") if word]


def each_line(tokenize: Callable[[str], list[str]]) -> Callable[[Lines], list[str]]:
    return lambda lines: [" ".join(words(" ".join(tokenize(line)))) for line in lines]


def write_counts(path: str, lines: Lines) -> Options:
    """Returns the options that restrict subwords to the frequent tokens of the lines."""
    counts = Counter(token for line in lines for token in words(line))
    Path(path).write_text("".join(f"{token} {count}\n" for token, count in counts.most_common()))
    return {"src_subword_vocab": path, "src_vocab_threshold": 2}


def learn_models(lines: Lines, size: int) -> None:
    """Writes merges.txt and the SentencePiece models into the working directory."""
    with Path("merges.txt").open("w") as merges:
        learn_bpe.learn_bpe(io.StringIO("\n".join(lines)), merges, size)
    for kind in ("unigram", "bpe"):
        with Path(f"{kind}.model").open("wb") as model:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(lines),
                model_writer=model,
                model_type=kind,
                vocab_size=size,
                hard_vocab_limit=False,
                character_coverage=0.98,
                # The rules of normalisation alone would make a small model 240 kB.
                normalization_rule_name="nmt_nfkc" if size > 1000 else "identity",
                minloglevel=2,
            )


def tokenizer_cases(lines: Lines) -> Iterator[Case]:
    def case(settings: Options, options: Options, **model: Any) -> Case:
        tokenizer = pyonmttok.Tokenizer(**settings, **model)
        options = {"transforms": ["onmt_tokenize"], "src_onmttok_kwargs": str(settings), **options}
        return Case(options, each_line(tokenizer), tokenizer.detokenize)

    bpe = {"src_subword_type": "bpe", "src_subword_model": "merges.txt"}
    pieces = {"src_subword_type": "sentencepiece", "src_subword_model": "unigram.model"}
    for settings in TOKENIZER_SETTINGS:
        yield case(settings, {})
    for number in (2, 3, 5):
        settings = TOKENIZER_SETTINGS[number]
        yield case(settings, pieces, sp_model_path="unigram.model")
        yield (whole := case(settings, bpe, bpe_model_path="merges.txt"))
        counts = f"counts-{number}.txt"
        restricted = {**bpe, **write_counts(counts, whole.transform(lines))}
        model = {"bpe_model_path": "merges.txt", "vocabulary_path": counts}
        yield case(settings, restricted, **model, vocabulary_threshold=2)
    for settings in TOKENIZER_SETTINGS[-2:]:
        yield case(settings, pieces, sp_model_path="unigram.model")
        yield case(settings, bpe, bpe_model_path="merges.txt")
    for settings in ({"mode": "none"}, {"mode": "none", "joiner_annotate": True}):
        yield case(settings, pieces, sp_model_path="unigram.model")


def bpe_case(merges: str, restriction: Options) -> Case:
    vocabulary = None
    if restriction:
        with Path(restriction["src_subword_vocab"]).open() as counts:
            vocabulary = apply_bpe.read_vocabulary(counts, restriction["src_vocab_threshold"])
    with Path(merges).open() as codes:
        model = apply_bpe.BPE(codes, vocab=vocabulary)
    options = {"transforms": ["bpe"], "src_subword_model": merges, **restriction}
    return Case(options, each_line(lambda line: model.segment_tokens(words(line))))


def bpe_cases(lines: Lines) -> Iterator[Case]:
    yield (whole := bpe_case("merges.txt", {}))
    yield bpe_case("merges.txt", write_counts("counts-bpe.txt", whole.transform(lines)))
    # The first version has no header, and merges the end of a word like any symbol.
    rules = Path("merges.txt").read_text().split("\n")[1:]
    ends = "".join(f"{letter} </w>\n" for letter in "ens")
    Path("merges-0.1.txt").write_text(ends + "\n".join(rules))
    yield bpe_case("merges-0.1.txt", {})


def spm_encode_case(model: str) -> Case:
    def encode(lines: Lines) -> list[str]:
        command = [str(Path(sys.executable).with_name("spm_encode")), f"--model={model}"]
        text = "".join(f"{line}\n" for line in lines).encode()
        output = subprocess.run(command, input=text, capture_output=True, check=True).stdout
        return output.decode().split("\n")[:-1]

    return Case({"transforms": ["sentencepiece"], "src_subword_model": model}, encode)


def normalize_case(language: str, **switches: bool) -> Case:
    normalizer = MosesPunctNormalizer()
    return Case(
        {"transforms": ["normalize"], "src_lang": language, **switches},
        each_line(lambda line: [normalizer.normalize(line, language, **switches)]),
    )


def clean_case() -> Case:
    """The target is the source, so the rules on one side decide."""
    options = {"src_eq_tgt": False, "same_char": True, "same_word": True, "src_tgt_ratio": 2}
    options |= {"avg_tok_min": 3, "avg_tok_max": 20}
    scripts = {"scripts_ok": ["Latin", "Common", "Inherited"], "scripts_nok": []}
    # Its own start would download a model for language identification.
    cleaner = object.__new__(CleanTransform)
    for key, value in {**options, **scripts, "langid": []}.items():
        setattr(cleaner, f"{key}_dict", {"text": value})

    def kept(line: str) -> list[str]:
        example = {"src": words(line), "tgt": words(line)}
        return words(line) if cleaner.batch_apply([(example, None, "text")]) else []

    return Case({"transforms": ["clean"], **options, **scripts}, each_line(kept))


def all_cases(lines: Lines) -> Iterator[Case]:
    yield from tokenizer_cases(lines)
    yield from bpe_cases(lines)
    yield spm_encode_case("unigram.model")
    yield spm_encode_case("bpe.model")
    yield normalize_case("en")
    yield normalize_case("de", penn=False, post_remove_control_chars=True)
    yield normalize_case("zh", pre_replace_unicode_punct=True, norm_numbers=False)
    yield clean_case()
