"""What sacreBLEU makes of several systems and references, of TER, and of MBR's candidates."""

import random
from collections.abc import Iterator, Mapping, Sequence
from statistics import mean
from typing import Any

import numpy as np
from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.ter import TER
from sacrebleu.significance import PairedTest

from oracles.score_sentences import PAIRS

Lines = Sequence[str]
Report = dict[str, Any]


def their_report(
    hypotheses: Lines, references: Sequence[Lines], tokenizer: str, lowercase: bool
) -> Report:
    """What `onmt-model score` should print for one system, without TER and resampling."""
    metric = BLEU(tokenize=tokenizer, lowercase=lowercase, force=True)
    bleu = metric.corpus_score(hypotheses, references)
    report: Report = {
        "bleu": bleu.score,
        "bleu_tokenizer": tokenizer,
        "lowercase": lowercase,
        "lines": len(hypotheses),
        "precisions": bleu.precisions,
        "brevity_penalty": bleu.bp,
        "hyp_length": bleu.sys_len,
        "ref_length": bleu.ref_len,
        "signatures": {"bleu": str(metric.get_signature())},
    }
    for key, words in (("chrf", 0), ("chrf_plus_plus", 2)):
        chrf = CHRF(word_order=words, lowercase=lowercase)
        report[key] = chrf.corpus_score(hypotheses, references).score
        report["signatures"][key] = str(chrf.get_signature())
    return report


def their_comparison(systems: Mapping[str, Lines], references: Sequence[Lines]) -> list[Report]:
    """What `onmt-model score -ter` should print for several systems."""
    metrics: dict[str, Metric] = {
        "bleu": BLEU(force=True),
        "chrf": CHRF(),
        "chrf_plus_plus": CHRF(word_order=2),
        "ter": TER(),
    }
    signatures, results = PairedTest(list(systems.items()), metrics, references, test_type="bs")()
    reports = [
        {"hyp": name, **their_report(lines, references, "13a", lowercase=False), "confidence": {}}
        for name, lines in systems.items()
    ]
    for key, (name, signature) in zip(metrics, signatures.items(), strict=True):
        column: list[Any] = results[name]
        for report, result in zip(reports, column, strict=True):
            report[key] = result.score
            report["signatures"][key] = str(signature)
            report["confidence"][key] = {"mean": float(result.mean), "half_width": float(result.ci)}
            if result.p_value is not None:
                report.setdefault("p_values", {})[key] = result.p_value
    return reports


def edited(line: str, draw: random.Random, edits: int) -> str:
    """Moves, drops and repeats some runs of words."""
    words = line.split()
    for _ in range(edits):
        start = draw.randint(0, len(words))
        end = start + draw.choice([1, 1, 2, 3, 12])
        run, words = words[start:end], words[:start] + words[end:]
        place = draw.randint(0, len(words))
        words[place:place] = run * draw.choice([0, 1, 1, 1, 2])
    return " ".join(words)


def hard_pairs_for_ter(count: int) -> Iterator[tuple[str, str]]:
    """Few distinct words make ties, and long or unequal lines reach the limits of the search."""
    draw = random.Random(1)

    def line(length: int, kinds: int) -> str:
        return " ".join(str(draw.randrange(kinds)) for _ in range(length))

    for _ in range(count):
        kinds = draw.choice([2, 3, 6, 30, 300])
        reference = line(draw.choice([4, 7, 12, 20, 35, 70, 130]), kinds)
        other = draw.choice(
            [
                edited(reference, draw, 2),
                edited(reference, draw, 6),
                line(draw.randint(1, 12), kinds),
                f"{line(draw.randint(20, 60), kinds)} {edited(reference, draw, 1)}",
            ]
        )
        yield (other, reference) if draw.random() < 0.7 else (reference, other)
    for distance in (49, 50, 51):
        filler = " ".join(map(str, range(distance)))
        yield from ((f"a {filler}", f"{filler} a"), (f"{filler} a", f"a {filler}"))
    for length in (10, 11):
        one, other = (" ".join(f"{letter}{at}" for at in range(length)) for letter in "ab")
        yield f"{one} {other}", f"{other} {one}"
    yield from (("20 100", " ".join(map(str, range(length)))) for length in (100, 101, 170))
    yield from (("", ""), ("a b", ""), ("", "a b c"))


def their_mean_chrf(texts: Lines) -> list[float]:
    """Each text's mean sentence chrF against the others."""
    chrf = CHRF()
    return [
        mean(chrf.sentence_score(own, [other]).score for other in (*texts[:at], *texts[at + 1 :]))
        for at, own in enumerate(texts)
    ]


def fixture_sections() -> dict[str, list[Any]]:
    draw = random.Random(2)
    hypotheses, references = (list(side) * 3 for side in zip(*PAIRS, strict=True))
    files = {
        "ref0": references,
        "ref1": [edited(line, draw, 1) for line in hypotheses],
        "ref2": [edited(line, draw, 2) for line in references],
        "old": [edited(line, draw, 1) for line in hypotheses],
        "near": [edited(line, draw, 1) for line in hypotheses],
        "far": [edited(line, draw, 3) for line in references],
    }
    systems = {name: files[name] for name in ("old", "near", "far")}
    generator = np.random.default_rng
    candidates = [
        [*pair, pair[0], edited(pair[0], draw, 1), edited(pair[1], draw, 1)] for pair in PAIRS
    ]
    return {
        "files": [{"name": name, "lines": lines} for name, lines in files.items()],
        "comparisons": [
            report
            for count in (1, 2, 3)
            for report in their_comparison(systems, [files[f"ref{at}"] for at in range(count)])
        ],
        "edits": [
            [own, other, TER().sentence_score(own, [other]).num_edits]
            for own, other in hard_pairs_for_ter(150)
        ],
        "draws": [
            {"bound": bound, "numbers": generator(12345).choice(bound, size=12).tolist()}
            for bound in (1, 2, 57, 1000, 3_000_000_000)
        ],
        "mbr": [{"texts": texts, "means": their_mean_chrf(texts)} for texts in candidates],
    }
