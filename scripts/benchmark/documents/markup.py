"""Tags and terms on the EUR-Lex sets of Hanneman and Dinu (2020)."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree as ET

import sacrebleu

from benchmark import tables, workloads
from benchmark.documents.translator import FOLDER, Translator, last_report, percent

TAG = re.compile(r"</?[a-z]+(?: [^<>]*)?>")


def untagged(line: str) -> str:
    return html.unescape(TAG.sub("", line))


def parse(line: str) -> ET.Element:
    return ET.fromstring(f"<line>{line}</line>")


def shape(element: ET.Element) -> str:
    """The tree of tags, whatever the order of siblings."""
    return f"{element.tag}{element.attrib}{sorted(map(shape, element))}"


def has_shape_of(source: str, output: str) -> bool:
    try:
        return shape(parse(source)) == shape(parse(output))
    except ET.ParseError:
        return False


def contents(line: str) -> dict[str, str]:
    return {pair.attrib["id"]: "".join(pair.itertext()).strip() for pair in parse(line).iter("g")}


def pattern_of(term: str) -> str:
    """Matches the term's words, each of more than five letters with any ending."""
    words = re.findall(r"\w+", term)
    stems = (re.escape(word[:-2]) + r"\w*" if len(word) > 5 else re.escape(word) for word in words)
    return r"\b" + r"\W+".join(stems) + r"\b"


def enclosing(outputs: Sequence[str], references: Sequence[str]) -> str:
    """Of the pairs whose reference content is in the output, those that hold just that."""
    right = judged = 0
    for output, reference in zip(outputs, references, strict=True):
        own = contents(output)
        for number, term in contents(reference).items():
            if re.search(pattern_of(term), untagged(output), re.IGNORECASE):
                judged += 1
                exactly = rf"\W*{pattern_of(term)}\W*"
                right += bool(re.fullmatch(exactly, own.get(number, ""), re.IGNORECASE))
    return percent(right, judged)


def bleu(outputs: Sequence[str], references: Sequence[str]) -> str:
    plain = [untagged(line) for line in references]
    return f"{sacrebleu.corpus_bleu([untagged(line) for line in outputs], [plain]).score:.1f}"


def read_set(folder: Path, name: str) -> tuple[list[str], list[str]]:
    sources, references = (workloads.read_lines(folder / f"{name}.{code}") for code in ("en", "de"))
    return sources, references


def measure_tags(translator: Translator, folder: Path, split: str) -> None:
    tables.print_head(
        "Set", "Source's tags", "Right content", "BLEU", "BLEU without tags", "Speed", "Flags"
    )
    for name in (f"{split}-glossary", f"{split}-eurlex"):
        sources, references = read_set(folder, name)
        plain, outputs, speed = translator.compare([untagged(line) for line in sources], sources)
        tables.print_row(
            name,
            percent(sum(map(has_shape_of, sources, outputs)), len(sources)),
            enclosing(outputs, references) if name.endswith("glossary") else "",
            bleu(outputs, references),
            bleu(plain, references),
            speed,
            {reason: count for reason, count in last_report()["reasons"].items() if count},
        )


Terms = dict[str, set[str]]  # Each source term's translations.


def merged(glossaries: Iterable[Terms]) -> Terms:
    terms: Terms = defaultdict(set)
    for glossary in glossaries:
        for term, translations in glossary.items():
            terms[term] |= translations
    return terms


def write_glossary(terms: Terms) -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / "glossary.tsv"
    rows = (f"{term}\t{each}\n" for term in terms for each in sorted(terms[term]))
    path.write_text("".join(rows))
    return path


def with_own_terms(
    translator: Translator, lines: Sequence[str], terms: Sequence[Terms]
) -> list[str]:
    """Lines share a run if none has a word of another's terms, so that each gets only its own."""

    def clash(one: int, other: int) -> bool:
        return any(term.lower()[:5] in lines[one].lower() for term in terms[other])

    groups: list[list[int]] = []
    for line in range(len(lines)):
        free = (
            group
            for group in groups
            if not any(clash(line, other) or clash(other, line) for other in group)
        )
        if (group := next(free, None)) is None:
            groups.append(group := [])
        group.append(line)
    outputs: dict[int, str] = {}
    for group in groups:
        path = write_glossary(merged(terms[line] for line in group))
        finished = translator.lines([lines[line] for line in group], "-glossary", path)
        outputs.update(zip(group, finished.stdout.split("\n")[:-1], strict=True))
    return [outputs[line] for line in range(len(lines))]


def appearing(outputs: Sequence[str], terms: Sequence[Terms]) -> tuple[str, str]:
    """The share of terms that appear in any case, and the share that do with any ending."""
    exact = inflected = 0
    for text, own in zip(outputs, terms, strict=True):
        for translations in own.values():
            appears = any(each.lower() in text.lower() for each in translations)
            exact += appears
            inflected += appears or any(
                re.search(pattern_of(each), text, re.IGNORECASE) for each in translations
            )
    count = sum(map(len, terms))
    return percent(exact, count), percent(inflected, count)


def measure_terms(translator: Translator, folder: Path, split: str) -> None:
    sources, references = read_set(folder, f"{split}-glossary")
    own = [
        merged({term: {contents(reference)[number]}} for number, term in contents(source).items())
        for source, reference in zip(sources, references, strict=True)
    ]
    whole = merged(own)
    lines = [untagged(line) for line in sources]
    plain, outputs, speed = translator.compare(lines, lines, "-glossary", write_glossary(whole))
    report = last_report()
    tables.print_head("Glossary", "Terms that appear", "With any ending", "BLEU")
    for name, texts, terms in (
        ("None", plain, own),
        ("Each sentence's terms", with_own_terms(translator, lines, own), own),
        ("All terms in one", outputs, [{term: whole[term] for term in each} for each in own]),
    ):
        tables.print_row(name, *appearing(texts, terms), bleu(texts, references))
    print(f"\nWith all in one, {report['terms']} terms were required. Flags: {report['reasons']}.")
    print(f"Speed: {speed}")
