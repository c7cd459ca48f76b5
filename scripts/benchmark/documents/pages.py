"""Translates the help pages that scripts/get-libreoffice holds out."""

import sys
from collections import Counter, defaultdict
from html.parser import HTMLParser
from pathlib import Path

import sacrebleu

from benchmark.documents.translator import FOLDER, Translator, last_report, percent

PAGES = Path("corpora/libreoffice/pages")
VOID = {"area", "base", "br", "col", "hr", "img", "input", "link", "meta", "param", "source", "wbr"}
TRANSLATED = {"alt", "title", "placeholder", "aria-label", "lang"}


class Page(HTMLParser):
    """Python's parser repairs nothing, and shares no code with the toolkit's."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.open: list[tuple[str, str, str]] = []  # Name, attributes and id.
        self.paths: Counter[str] = Counter()  # Each element with all that it lies in.
        self.stray_ends = 0
        self.paragraphs: dict[str, str] = defaultdict(str)
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        kept = sorted((key, value or "") for key, value in attrs if key not in TRANSLATED)
        self.open.append((tag, str(kept), dict(kept).get("id", "")))
        self.paths[str(self.open)] += 1
        if tag in VOID:
            self.open.pop()

    def handle_endtag(self, tag: str) -> None:
        if self.open and self.open[-1][0] == tag:
            self.open.pop()
        elif tag not in VOID:
            self.stray_ends += 1

    def handle_data(self, data: str) -> None:
        names = [name for _, _, name in self.open if name.startswith(("par_id", "hd_id"))]
        if names:
            self.paragraphs[names[-1]] += data

    def structure(self) -> tuple[Counter[str], int, int]:
        return self.paths, self.stray_ends, len(self.open)


def measure(translator: Translator) -> None:
    paths = sorted((PAGES / "en").rglob("*.html"))
    if not paths:
        sys.exit("error: there are no pages; run scripts/get-libreoffice")
    same = well_formed = segments = 0
    reasons: Counter[str] = Counter()
    outputs: list[str] = []
    references: list[str] = []
    for path in paths:
        name = path.relative_to(PAGES / "en")
        kept = FOLDER / "pages" / name
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(translator.document(path, "html"))
        segments += last_report()["segments"]
        reasons.update(last_report()["reasons"])
        source, output, german = (
            Page(each.read_text()) for each in (path, kept, PAGES / "de" / name)
        )
        same += output.structure() == source.structure()
        well_formed += output.stray_ends == 0 and not output.open
        for key in sorted(output.paragraphs.keys() & german.paragraphs.keys()):
            outputs.append(" ".join(output.paragraphs[key].split()))
            references.append(" ".join(german.paragraphs[key].split()))
    print(f"Well formed: {percent(well_formed, len(paths))}.")
    print(f"With the source's tags: {percent(same, len(paths))}.")
    score = sacrebleu.corpus_bleu(outputs, [references]).score
    print(f"BLEU of {len(outputs)} paragraphs: {score:.1f}.")
    print(f"Flags in {segments} segments: {dict(+reasons)}. The pages are in {FOLDER / 'pages'}.")
