"""Runs clang-tidy for scripts/lint: python -m linting.tidy CLANG_TIDY FLAGS FILE...

Parsing the headers takes most of the time, so a folder's sources are checked as one file. They are
pasted together, not included, because some checks look at the main file alone. A unit that passed
is skipped until one of its inputs changes; that record is in build/, so a clean clone skips none.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FOLDER = Path("build/lint")
# Beside a unit's flags and files, these decide its result. The stamps stand for the libraries.
SETTINGS = (".clang-tidy", __file__, ".env/build/.installed", ".env/lint/.installed")
PROJECT_INCLUDE = re.compile(r'^#include "(.+?)"', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    name: str
    sources: list[Path]
    flags: list[str]


def flags_of_build() -> dict[Path, list[str]]:
    """The macros and the forced headers that each source is built with."""
    by_source: dict[Path, list[str]] = {}
    for entry in json.loads(Path("build/compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-include tests/", "-includetests/"))
        flags = [word for word in words if word.startswith(("-D", "-includetests/"))]
        file = Path(entry["file"])
        sources = PROJECT_INCLUDE.findall(file.read_text()) if file.suffix == ".cxx" else [file]
        # The sanitized build compiles some sources again, and comes later.
        by_source = {Path(source).resolve(): flags for source in sources} | by_source
    return by_source


def stands_alone(source: Path) -> bool:
    """A program, a Highway source, or one that replaces another in some builds."""
    marks = ("int main(", "tests/fuzz/fuzz.h", "<hwy/foreach_target.h>")
    return source.name.startswith("no_") or any(mark in source.read_text() for mark in marks)


def make_units(sources: Iterable[Path], common_flags: list[str]) -> list[Unit]:
    groups = defaultdict(list)
    for source in sorted(sources):
        groups[source if stands_alone(source) else source.parent].append(source)
    built_with = flags_of_build()
    units = []
    for path, group in groups.items():
        own = {flag for source in group for flag in built_with.get(source.resolve(), [])}
        units.append(Unit("-".join(path.parts), group, [*common_flags, *sorted(own)]))
    return units


@cache
def included_by(file: Path) -> list[Path]:
    return [Path(name) for name in PROJECT_INCLUDE.findall(file.read_text())]


def digest_of(unit: Unit) -> str:
    inputs: set[Path] = set()
    forced = [flag for flag in unit.flags if flag.startswith("-include")]
    waiting = [*unit.sources, *(Path(flag.removeprefix("-include")) for flag in forced)]
    while waiting:
        file = waiting.pop()
        if file not in inputs and file.exists():
            inputs.add(file)
            waiting += included_by(file)
    files = {str(file): file.read_text() for file in [*sorted(inputs), *map(Path, SETTINGS)]}
    return hashlib.sha256(json.dumps([unit.flags, files]).encode()).hexdigest()


def paste(sources: Sequence[Path], target: Path) -> list[str]:
    """Returns where each line of the target came from, as `file:line`."""
    lines, origins = [], []
    earlier: set[str] = set()
    for source in sources:
        own = source.read_text().splitlines()
        # clang-tidy would take a header that two sources include for a duplicate.
        lines += ["" if line in earlier else line for line in own]
        origins += [f"{source}:{number}" for number in range(1, len(own) + 1)]
        earlier |= {line for line in own if line.startswith("#include")}
    target.write_text("\n".join(lines) + "\n")
    return origins


def check(clang_tidy: str, unit: Unit) -> bool:
    stamp, digest = FOLDER / f"{unit.name}.passed", digest_of(unit)
    if stamp.exists() and stamp.read_text() == digest:
        return True
    file, origins = unit.sources[0], []
    if len(unit.sources) > 1:
        file = FOLDER / f"{unit.name}.cpp"
        origins = paste(unit.sources, file)
    command = [clang_tidy, "--quiet", str(file), "--", *unit.flags]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode == 0:
        stamp.write_text(digest)
        return True
    report = result.stdout
    if origins:
        place = rf"\S*{re.escape(str(file))}:(\d+)"
        report = re.sub(place, lambda found: origins[int(found[1]) - 1], report)
    print(report, end="", file=sys.stderr, flush=True)
    return False


def main() -> None:
    clang_tidy, flags, *files = sys.argv[1:]
    FOLDER.mkdir(exist_ok=True)
    units = make_units(map(Path, files), shlex.split(flags))
    # The largest go first, so that no core is left idle at the end.
    units.sort(key=lambda unit: -sum(source.stat().st_size for source in unit.sources))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda unit: check(clang_tidy, unit), units))
    if not all(passed):
        sys.exit(f"error: clang-tidy found faults in {passed.count(False)} of {len(units)} units")


main()
