"""Has CTranslate2 run each kind of export, and holds it to onmt-translate."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import ctranslate2  # type: ignore[import-not-found]
import sentencepiece
from subword_nmt import apply_bpe

from oracles.toy_models import MAX_LENGTH, Pair, make_pairs, run, train, translate

TIED = {"share_vocab": True, "share_embeddings": True, "share_decoder_embeddings": True}
BIASES = {"add_qkvbias": True, "add_ffnbias": True}
RELATIVE = {"position_encoding": None, "max_relative_positions": 2}
ROTARY = {"position_encoding": None, "max_relative_positions": -1}
ACTIVATION = "pos_ffn_activation_fn"

VARIANTS: dict[str, dict[str, object]] = {
    "plain": {},
    "tied": {**TIED, "generator_bias": False},
    "tied-output": {"share_decoder_embeddings": True},
    "tied-input": {"share_vocab": True, "share_embeddings": True},
    "biases": {**BIASES, ACTIVATION: "gated-gelu"},
    "some-biases": {"add_qkvbias": True, "add_final_linear_bias": False},
    "output-bias": {"add_final_linear_bias": True},
    "post-norm": {"norm_position": "post", "norm_eps": 0.01, "learning_rate": 0.005},
    "rms": {"layer_norm": "rms", "norm_eps": 0.01},
    "post-rms": {"norm_position": "post", "layer_norm": "rms", "learning_rate": 0.005},
    "gelu": {ACTIVATION: "gelu"},
    "swish": {ACTIVATION: "swish"},
    "gated-silu": {ACTIVATION: "gated-silu"},
    "concat": {"position_encoding_type": "SinusoidalConcat"},
    "no-positions": {"position_encoding": False},
    "relative": {**RELATIVE},
    "far-relative": {**RELATIVE, "max_relative_positions": 20, "norm_position": "post"},
    "rotary": {**ROTARY},
    "rotary-interleaved": {**ROTARY, "rotary_interleave": True, "rotary_theta": 100},
    "rotary-part": {**ROTARY, "rotary_dim": 4},
    "rotary-part-interleaved": {**ROTARY, "rotary_dim": 4, "rotary_interleave": True},
    "one-head": {"heads": 1},
    "one-head-relative": {**RELATIVE, "heads": 1},
    "one-head-rotary": {**ROTARY, "heads": 1},
    "odd-width": {"hidden_size": 27, "word_vec_size": 27, "heads": 3},
    "deep-encoder": {"layers": None, "enc_layers": 3, "dec_layers": 1},
    "deep-decoder": {"layers": None, "enc_layers": 1, "dec_layers": 3},
    "start-at-end": {"decoder_start_token": "</s>"},
    "own-start": {"decoder_start_token": "<go>"},
    "other-ids": {"default_specials": ["<s>", "<blank>", "</s>", "<unk>"]},
    "tokenize": {**TIED, "transforms": ["prefix", "tokenize"], "src_prefix": "<2up>"},
    "bpe": {"transforms": ["bpe"], "learn_subwords": True, "learn_subwords_size": 30},
}
# These are tried in every quantization, and the others in float32 and int8.
FULLY_TRIED = ("tied", "biases", "relative")


@dataclass(frozen=True)
class Tolerance:
    score: float  # For the mean difference of a sentence's log-probabilities.
    equal: float  # The least share of equal greedy translations.


# With fp32 products both engines have the same weights, but for the positions, which only
# CTranslate2 rounds, and int16, which only it has.
EXACT = Tolerance(score=2e-4, equal=1)
TOLERANCES = {
    "float32": EXACT,
    "float16": Tolerance(score=0.005, equal=0.95),
    "bfloat16": Tolerance(score=0.03, equal=0.9),
    "int8": EXACT,
    "int8_float32": EXACT,
    "int8_float16": Tolerance(score=0.005, equal=0.95),
    "int8_bfloat16": Tolerance(score=0.03, equal=0.9),
    "int16": Tolerance(score=0.03, equal=0.9),
}


class Tokenizer:
    """Made of outside tools and an export's own files, as docs/releasing.md tells users to."""

    def __init__(self, folder: Path) -> None:
        settings = json.loads((folder / "tokenization.json").read_text(encoding="utf-8"))
        self.prefix: list[str] = settings.get("src_prefix", [])
        self.pieces = self.merges = None
        if "tokenize" in settings["transforms"]:
            model = str(folder / settings["src_subword_model"])
            self.pieces = sentencepiece.SentencePieceProcessor(model_file=model)
        if "bpe" in settings["transforms"]:
            with (folder / settings["src_subword_model"]).open(encoding="utf-8") as merges:
                self.merges = apply_bpe.BPE(merges)

    def cut(self, line: str) -> list[str]:
        if self.pieces is not None:
            return list(self.pieces.encode(line, out_type=str))
        return list(self.merges.segment_tokens(line.split())) if self.merges else line.split()

    def join(self, tokens: list[str]) -> str:
        if self.pieces is not None:
            return " ".join(self.pieces.decode(tokens).split())
        return (" ".join(tokens) + " ").replace("@@ ", "").strip()


def compare(ours: Path, export: Path, pairs: Sequence[Pair]) -> Tolerance:
    """Returns the tolerance that would just be met, over greedy search, scoring and beam search."""
    engine = ctranslate2.Translator(str(export), compute_type="float32", intra_threads=1)
    tokenizer = Tokenizer(export)
    sources = [tokenizer.prefix + tokenizer.cut(source) for source, _ in pairs]
    search = {
        "length_penalty": 0,
        "min_decoding_length": 0,
        "max_decoding_length": MAX_LENGTH,
        "return_scores": True,
    }
    greedy = engine.translate_batch(sources, beam_size=1, **search)
    scored = engine.score_batch(sources, [tokenizer.cut(target) for _, target in pairs])
    # What its beam search finds is scored by us, where the text gives back the same tokens.
    found = [
        ((source, tokenizer.join(tokens)), result.scores[0])
        for (source, _), result in zip(
            pairs, engine.translate_batch(sources, beam_size=3, **search), strict=True
        )
        if 0 < len(tokens := result.hypotheses[0]) < MAX_LENGTH
        and tokenizer.cut(tokenizer.join(tokens)) == tokens
    ]
    answers = translate(ours, [*pairs, *(pair for pair, _ in found)])
    given, searched = answers[: len(pairs)], answers[len(pairs) :]
    equal = [
        (answer, result)
        for answer, result in zip(given, greedy, strict=True)
        if answer.text == tokenizer.join(result.hypotheses[0])
    ]
    if len({answer.text for answer in given}) < len(pairs) / 4 or len(found) < len(pairs) / 4:
        sys.exit(f"error: {ours} has learned too little to show anything; train it for longer")
    differences = [
        [answer.score - result.scores[0] for answer, result in equal] or [float("inf")],
        [ans.gold_score - sum(result.log_probs) for ans, result in zip(given, scored, strict=True)],
        [answer.gold_score - score for answer, (_, score) in zip(searched, found, strict=True)],
    ]
    return Tolerance(max(mean(map(abs, each)) for each in differences), len(equal) / len(pairs))


def compare_int8(whole: Path, export: Path, pairs: Sequence[Pair]) -> Tolerance:
    """Integer products round the activations too, so the oracle is CTranslate2's own quantizer."""
    tokenizer = Tokenizer(export)
    sources = [tokenizer.prefix + tokenizer.cut(source) for source, _ in pairs]
    expected, found = (
        ctranslate2.Translator(str(folder), compute_type=kind, intra_threads=1).translate_batch(
            sources,
            beam_size=1,
            max_decoding_length=MAX_LENGTH,
            length_penalty=0,
            return_scores=True,
        )
        for folder, kind in ((whole, "int8"), (export, "default"))
    )
    both = list(zip(expected, found, strict=True))
    return Tolerance(
        mean(abs(left.scores[0] - right.scores[0]) for left, right in both),
        mean(left.hypotheses == right.hypotheses for left, right in both),
    )


def judge(title: str, met: Tolerance, allowed: Tolerance) -> bool:
    passes = met.score <= allowed.score and met.equal >= allowed.equal
    figures = f"{met.equal:.0%} equal, scores differ by {met.score:.1e}"
    print(f"{'ok  ' if passes else 'FAIL'} {title}: {figures}", flush=True)
    return passes


def check(name: str, folder: Path) -> Iterator[bool]:
    model = train(folder, VARIANTS[name])
    pairs = make_pairs(60, seed=2)
    pairs += [(f"{source} unseen", target) for source, target in pairs[:4]]
    for quantization in TOLERANCES if name in FULLY_TRIED else ("float32", "int8"):
        release = ("release", "-model", model, "-quantization", quantization)
        export, ours = folder / quantization, model
        run("onmt-model", *release, "-format", "ctranslate2", "-output", export)
        ctranslate2.Translator(str(export))  # In its stored types, or the nearest that run here.
        if quantization not in ("float32", "int16"):
            ours = folder / "released"
            run("onmt-model", *release, "-output", ours)
        title = f"{name}, {quantization}"
        yield judge(title, compare(ours, export, pairs), TOLERANCES[quantization])
        if quantization == "int8":
            met = compare_int8(folder / "float32", export, pairs)
            yield judge(f"{title}, integer products", met, EXACT)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/check-export", description=__doc__)
    parser.add_argument("variants", nargs="*", help=f"default: all of {', '.join(VARIANTS)}")
    names = parser.parse_args().variants or list(VARIANTS)
    if unknown := set(names) - set(VARIANTS):
        parser.error(f"there is no variant {', '.join(sorted(unknown))}")
    # It warns when a processor lacks a stored type, and goes on in another.
    ctranslate2.set_log_level(40)
    with tempfile.TemporaryDirectory() as scratch:
        results = [passes for name in names for passes in check(name, Path(scratch) / name)]
    print(f"{sum(results)} of {len(results)} agree with CTranslate2 {ctranslate2.__version__}")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
