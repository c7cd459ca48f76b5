"""Aligns a corpus's words, and derives terms and stand-ins from that: align.py EFLOMAL CORPUS."""

import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

WORD = re.compile(r"\w+|[^\w\s]")
PLACEHOLDER = re.compile(r"\$\(\w+\)|%\w+%?|\$\w+\$?|\{\w*\}")
COMMONEST_WORDS = 80  # They are no terms.
STAND_IN_SHARE = 0.15

Links = set[tuple[int, int]]
Span = tuple[int, int]


@dataclass
class AlignedPair:
    """The links are between the matches of WORD, so punctuation is aligned by itself."""

    texts: tuple[str, str]
    links: Links

    def words(self, side: int) -> list[re.Match[str]]:
        return list(WORD.finditer(self.texts[side]))

    def pharaoh(self) -> str:
        """The links between the words that spaces separate."""
        source, target = (
            [self.texts[side].count(" ", 0, word.start()) for word in self.words(side)]
            for side in (0, 1)
        )
        return " ".join(
            f"{i}-{j}" for i, j in sorted({(source[i], target[j]) for i, j in self.links})
        )

    def phrases(self) -> Iterator[tuple[Span, Span]]:
        """One or two source words that are linked to one target word, and nothing else is."""
        source, target = self.words(0), self.words(1)
        for j, word in enumerate(target):
            linked = sorted(i for i, k in self.links if k == j)
            is_closed = sum(i in linked for i, _ in self.links) == len(linked)
            if linked and is_closed and linked[-1] - linked[0] <= 1:
                yield (source[linked[0]].start(), source[linked[-1]].end()), word.span()

    def spell(self, phrase: tuple[Span, Span]) -> tuple[str, str]:
        return self.texts[0][slice(*phrase[0])], self.texts[1][slice(*phrase[1])]


def grow_diagonally(forward: Links, reverse: Links) -> Links:
    """The links of both directions, and neighbouring ones of either that link a further word."""
    links = forward & reverse
    count = -1
    while count < len(links):
        count = len(links)
        for i, j in sorted((forward | reverse) - links):
            is_new = all(i != a for a, _ in links) or all(j != b for _, b in links)
            if is_new and any(abs(i - a) <= 1 and abs(j - b) <= 1 for a, b in links):
                links.add((i, j))
    return links


def read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").split("\n")[:-1]


def write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")


def read_links(path: Path) -> list[Links]:
    return [
        {(int(i), int(j)) for i, j in re.findall(r"(\d+)-(\d+)", line)} for line in read_lines(path)
    ]


def align(eflomal: str, texts: list[tuple[str, str]]) -> list[AlignedPair]:
    with tempfile.TemporaryDirectory() as scratch:
        files = {flag: Path(scratch) / flag for flag in "stfr"}
        for side, flag in enumerate("st"):
            write_lines(files[flag], [" ".join(WORD.findall(pair[side])).lower() for pair in texts])
        flags = [word for flag, path in files.items() for word in (f"-{flag}", str(path))]
        subprocess.run([eflomal, "--n-samplers", "1", *flags], check=True)
        links = map(grow_diagonally, read_links(files["f"]), read_links(files["r"]))
        return list(map(AlignedPair, texts, links))


def find_terms(pairs: list[AlignedPair]) -> list[str]:
    """Rare translations too, so that a model cannot guess a term's from its source."""
    words = Counter(word[0].lower() for pair in pairs for word in pair.words(0))
    common = {word for word, _ in words.most_common(COMMONEST_WORDS)}
    spelled = (pair.spell(phrase) for pair in pairs for phrase in pair.phrases())
    counts = Counter((source.lower(), target) for source, target in spelled)
    return [
        f"{source}\t{target}"
        for (source, target), count in counts.most_common()
        if (count >= 2 or target[0].isupper())
        and all(re.fullmatch(r"[^\W\d_]{4,}", word) for word in (*source.split(), target))
        and source not in common
    ]


def with_stand_ins(pair: AlignedPair, draw: random.Random) -> tuple[str, str] | None:
    """Replaces the placeholders, or else some nouns, and keeps the number of words."""
    names = PLACEHOLDER.findall(pair.texts[0])
    if names and sorted(names) == sorted(PLACEHOLDER.findall(pair.texts[1])):
        source, target = (
            PLACEHOLDER.sub(lambda found: f"X{names.index(found[0]) + 1}", text)
            for text in pair.texts
        )
        return source, target
    nouns = [
        phrase
        for phrase in pair.phrases()
        if re.fullmatch(r"[^\W_]{4,}\t[A-ZÄÖÜ]\w{3,}|\d+\t\d+", "\t".join(pair.spell(phrase)))
    ]
    if not nouns or len(pair.words(0)) > 25 or draw.random() > STAND_IN_SHARE:
        return None
    chosen = sorted(draw.sample(nouns, min(len(nouns), draw.choice([1, 1, 2, 2, 3, 5]))))
    texts = list(pair.texts)
    for side in (0, 1):
        places = [(phrase[side], number) for number, phrase in enumerate(chosen, 1)]
        for (begin, end), number in sorted(places, reverse=True):
            texts[side] = f"{texts[side][:begin]}X{number}{texts[side][end:]}"
    return texts[0], texts[1]


def main(eflomal: str, corpus: Path) -> None:
    train, valid = (
        list(zip(*(read_lines(corpus / f"{name}.{side}") for side in ("en", "de")), strict=True))
        for name in ("train", "valid")
    )
    aligned = align(eflomal, train + valid)
    pairs = aligned[: len(train)]
    write_lines(corpus / "train.align", [pair.pharaoh() for pair in pairs])
    write_lines(corpus / "valid.align", [pair.pharaoh() for pair in aligned[len(train) :]])
    write_lines(corpus / "terms.tsv", find_terms(pairs))

    draw = random.Random(1)
    changed = [(texts, pair) for pair in pairs if (texts := with_stand_ins(pair, draw))]
    write_lines(corpus / "stand-ins.en", [texts[0] for texts, _ in changed])
    write_lines(corpus / "stand-ins.de", [texts[1] for texts, _ in changed])
    write_lines(corpus / "stand-ins.align", [pair.pharaoh() for _, pair in changed])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
