"""Translates all of Django's German catalogues afresh, and has gettext check them."""

import re
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import polib
import sacrebleu

from benchmark import tables
from benchmark.documents.translator import FOLDER, Translator, last_report, percent

DJANGO = "5.2"
MSGFMT = ".env/build/bin/msgfmt"
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sdr]|\{\w*\}|</?\w+[^<>]*>")


def fetch() -> list[Path]:
    folder = FOLDER / "django"
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--dest", str(FOLDER), f"Django=={DJANGO}"], check=True)
        with zipfile.ZipFile(next(FOLDER.glob("[Dd]jango-*.whl"))) as wheel:
            names = [name for name in wheel.namelist() if re.search(r"/de/.*\.po$", name)]
            wheel.extractall(folder, names)
    return sorted(folder.rglob("*.po"))


def messages(catalog: str) -> list[tuple[str, str]]:
    """Each form of a plural is a message."""
    pairs = []
    for entry in polib.pofile(catalog):
        if entry.obsolete:
            continue
        forms = [entry.msgstr_plural[form] for form in sorted(entry.msgstr_plural)]
        sources = [entry.msgid, entry.msgid_plural]
        pairs += list(zip(sources, forms, strict=True)) if forms else [(entry.msgid, entry.msgstr)]
    return pairs


def count_errors(catalog: str) -> int:
    """With fuzzy entries too, which msgfmt would otherwise pass over."""
    command = [MSGFMT, "--check", "--use-fuzzy", "--output-file=/dev/null", "-"]
    checked = subprocess.run(command, input=catalog, text=True, capture_output=True, check=False)
    fatal = re.search(r"found (\d+) fatal", checked.stderr)
    return int(fatal[1]) if fatal else int(checked.returncode != 0)


def measure(translator: Translator) -> None:
    sources: list[str] = []
    references: list[str] = []
    outputs: list[str] = []
    errors = 0
    reasons: Counter[str] = Counter()
    for path in fetch():
        translated = translator.document(path, "po", "-retranslate")
        errors += count_errors(translated)
        reasons.update(last_report()["reasons"])
        for (source, reference), (_, output) in zip(
            messages(path.read_text()), messages(translated), strict=True
        ):
            sources.append(source)
            references.append(reference)
            outputs.append(output)
    lines = [" ".join(source.split()) for source in sources]
    plain, _, speed = translator.compare(lines, lines)
    holders = [index for index, source in enumerate(sources) if PLACEHOLDER.search(source)]
    tables.print_head("", "Messages that keep their placeholders", "chrF")
    for name, texts in (("Plain lines", plain), ("`-input_format po`", outputs)):
        kept = sum(
            sorted(PLACEHOLDER.findall(sources[index])) == sorted(PLACEHOLDER.findall(texts[index]))
            for index in holders
        )
        score = sacrebleu.corpus_chrf(texts, [references]).score
        tables.print_row(name, percent(kept, len(holders)), f"{score:.1f}")
    print(f"\nErrors of msgfmt: {errors}. Flags in {len(sources)} messages: {dict(+reasons)}.")
    print(f"Speed with -protect: {speed}")
