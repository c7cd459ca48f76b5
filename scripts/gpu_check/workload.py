"""The base workload on generated text, so that no download is needed."""

import random
from pathlib import Path

RECIPE = Path(__file__).parent.parent / "workloads/base.yaml"
VOCABULARY = 32000
SPECIALS = 4
BATCH_TOKENS = 4096

Pair = tuple[list[int], list[int]]


def make_pairs(count: int) -> list[Pair]:
    """Sentences of 5 to 50 ids, the frequent ones as in Zipf's law."""
    generator = random.Random(count)

    def sentence(length: int) -> list[int]:
        words = VOCABULARY - SPECIALS
        return [SPECIALS - 1 + int(words ** generator.random()) for _ in range(length)]

    lengths = (generator.randint(8, 47) for _ in range(count))
    return [(sentence(n), sentence(n + generator.randint(-3, 3))) for n in lengths]


def write_text(training: list[Pair], validation: list[Pair]) -> None:
    """Under the names that the recipe reads, in the current folder."""
    folder = Path("corpora/bench")
    folder.mkdir(parents=True, exist_ok=True)
    for part, pairs in (("train", training), ("val", validation)):
        for side, language in enumerate(("en", "de")):
            lines = (" ".join(map(str, pair[side])) + "\n" for pair in pairs)
            (folder / f"{part}.sp.{language}").write_text("".join(lines))
    (folder / "vocab.32k").write_text("".join(f"{n}\t1\n" for n in range(SPECIALS, VOCABULARY)))


def make_batches(pairs: list[Pair]) -> list[list[Pair]]:
    """Sorted by length and cut as batch_type: tokens does, then shuffled."""

    def cost(pair: Pair) -> int:
        return max(len(pair[0]), len(pair[1]) + 2)

    batches: list[list[Pair]] = [[]]
    for pair in sorted(pairs, key=cost):
        if (len(batches[-1]) + 1) * cost(pair) > BATCH_TOKENS:
            batches.append([])
        batches[-1].append(pair)
    random.Random(1).shuffle(batches)
    return batches
