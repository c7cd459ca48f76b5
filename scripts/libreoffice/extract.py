"""Makes a corpus of unpacked LibreOffice packages: extract.py PACKAGES DESTINATION."""

import gettext
import hashlib
import re
import shutil
import sys
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path

HELD_OUT_PAGES = 200
VALID_PAIRS = 1000
LANGUAGES = {"en": "en-US", "de": "de"}

Pair = tuple[str, str]


class Paragraphs(HTMLParser):
    """The text of a help page's paragraphs and headings by their ids, without inline tags."""

    def __init__(self, page: Path) -> None:
        super().__init__()
        self.texts: dict[str, str] = {}
        self._open: tuple[str, str] | None = None  # Its tag and its id.
        self._spans: list[bool] = []  # Whether each open span is left out.
        self.feed(page.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        name = dict(attrs).get("id") or ""
        if re.fullmatch(r"p|h\d", tag) and re.match(r"(par|hd)_id", name):
            self._open = None if name in self.texts else (tag, name)
            self.texts.setdefault(name, "")
        elif tag == "span":
            # A page has a hidden variant for each system, of which a script shows one.
            self._spans.append("hidden" in dict(attrs) and not name.startswith("default"))
        elif tag == "br":
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == "span" and self._spans:
            self._spans.pop()
        elif self._open and tag == self._open[0]:
            self._open = None

    def handle_data(self, data: str) -> None:
        if self._open and not any(self._spans):
            self.texts[self._open[1]] += data


def tidy(source: str, target: str) -> Iterator[Pair]:
    """The pair with single spaces, unless a side has no letter."""
    if all(re.search(r"[^\W\d_]", side) for side in (source, target)):
        yield " ".join(source.split()), " ".join(target.split())


def page_pairs(help_folder: Path, name: Path) -> list[Pair]:
    english, german = (Paragraphs(help_folder / each / name).texts for each in LANGUAGES.values())
    return [pair for key, text in english.items() for pair in tidy(text, german.get(key, ""))]


def without_access_key(message: str, context: str) -> str:
    """Dialogs, whose contexts have a bar, mark the key with an underscore, and menus a tilde."""
    if "|" in context and message.count("_") == 1:
        message = re.sub(r"_(?=\w)", "", message)
    return re.sub(r"~(?=\w)", "", message)


def message_pairs(catalogue: Path) -> Iterator[Pair]:
    with catalogue.open("rb") as file:
        messages = vars(gettext.GNUTranslations(file))["_catalog"]
    for key, translation in messages.items():
        if isinstance(key, str):  # The forms of a plural have tuples as keys.
            context, _, source = key.rpartition("\x04")
            yield from tidy(*(without_access_key(side, context) for side in (source, translation)))


def shuffle_key(value: object) -> bytes:
    return hashlib.sha256(str(value).encode()).digest()


def write_pairs(pairs: list[Pair], prefix: Path) -> None:
    for side, language in enumerate(LANGUAGES):
        lines = "".join(pair[side] + "\n" for pair in pairs)
        prefix.with_suffix("." + language).write_text(lines, encoding="utf-8")
    print(f"{prefix.name}: {len(pairs)} pairs", file=sys.stderr)


def main(packages: Path, destination: Path) -> None:
    help_folder = packages / "usr/share/libreoffice/help"
    german = help_folder / LANGUAGES["de"]
    names = [page.relative_to(german) for page in (german / "text").rglob("*.html")]
    pages = {name: page_pairs(help_folder, name) for name in sorted(names, key=shuffle_key)}
    held_out = [name for name, pairs in pages.items() if len(pairs) >= 3][:HELD_OUT_PAGES]

    shutil.rmtree(destination / "pages", ignore_errors=True)
    for name in held_out:
        for language, folder in LANGUAGES.items():
            copy = destination / "pages" / language / name.relative_to("text")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(help_folder / folder / name, copy)

    # Pages embed each other's paragraphs, so a held-out one is removed wherever it stands.
    pairs = {pair for each in pages.values() for pair in each}
    pairs -= {pair for name in held_out for pair in pages[name]}
    for catalogue in packages.glob("usr/lib/libreoffice/program/resource/de/LC_MESSAGES/*.mo"):
        pairs.update(message_pairs(catalogue))
    shuffled = sorted(pairs, key=shuffle_key)
    valid = shuffled[:VALID_PAIRS]
    valid_sources = {source for source, _ in valid}
    write_pairs([pair for pair in shuffled if pair[0] not in valid_sources], destination / "train")
    write_pairs(valid, destination / "valid")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
