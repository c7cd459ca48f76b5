"""The benchmark's workloads on generated text, so that no download is needed."""

import random
from pathlib import Path

# The shape of `base`, for the peers.
VOCABULARY = 32000
WIDTH = 512
LAYERS = 6
HEADS = 8
FEED_FORWARD = 2048
SPECIALS = 4
PADDING, START, END = 1, 2, 3

# Every engine is made to take DECODING_STEPS steps, so its weights do not change its work.
SOURCE_TOKENS = 30
DECODING_STEPS = 32
BEAM = 5
BATCH_SENTENCES = 64

Pair = tuple[list[int], list[int]]


def recipe(name: str) -> Path:
    return Path(__file__).parent.parent / f"workloads/{name}.yaml"


def make_sentence(length: int, generator: random.Random) -> list[int]:
    """The ids are as frequent as in Zipf's law."""
    words = VOCABULARY - SPECIALS
    return [SPECIALS - 1 + int(words ** generator.random()) for _ in range(length)]


def make_pairs(count: int = 20000) -> list[Pair]:
    """Sentences of 5 to 50 ids."""
    generator = random.Random(count)
    lengths = (generator.randint(8, 47) for _ in range(count))
    return [
        (make_sentence(n, generator), make_sentence(n + generator.randint(-3, 3), generator))
        for n in lengths
    ]


def make_sources(count: int) -> list[list[int]]:
    """For translation. They have one length, so no engine gains by sorting them."""
    generator = random.Random(1)
    return [make_sentence(SOURCE_TOKENS, generator) for _ in range(count)]


def write_sentences(path: Path, sentences: list[list[int]]) -> None:
    path.write_text("".join(" ".join(map(str, sentence)) + "\n" for sentence in sentences))


def write_text() -> None:
    """Under the names that the recipes read, in the current folder."""
    folder = Path("corpora/bench")
    folder.mkdir(parents=True, exist_ok=True)
    for part, pairs in (("train", make_pairs()), ("val", make_pairs(4))):
        for side, language in enumerate(("en", "de")):
            write_sentences(folder / f"{part}.sp.{language}", [pair[side] for pair in pairs])
    for name, size in (("vocab.8k", 8000), ("vocab.32k", VOCABULARY)):
        (folder / name).write_text("".join(f"{n}\t1\n" for n in range(SPECIALS, size)))


def make_batches(pairs: list[Pair], batch_tokens: int) -> list[list[Pair]]:
    """Sorted by length and cut as batch_type: tokens does, then shuffled."""

    def cost(pair: Pair) -> int:
        return max(len(pair[0]), len(pair[1]) + 2)

    batches: list[list[Pair]] = [[]]
    for pair in sorted(pairs, key=cost):
        if (len(batches[-1]) + 1) * cost(pair) > batch_tokens:
            batches.append([])
        batches[-1].append(pair)
    random.Random(1).shuffle(batches)
    return batches
