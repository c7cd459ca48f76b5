"""Runs onmt-translate with one model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark import runs, tables

FOLDER = Path("run/bench/documents")
REPORT = FOLDER / "report.json"


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}% of {whole:,.0f}"


def last_report() -> dict[str, Any]:
    report: dict[str, Any] = json.loads(REPORT.read_text())
    return report


@dataclass(frozen=True)
class Translator:
    flags: Sequence[str]
    rounds: int

    def run(self, source: Path, *flags: object) -> runs.Finished:
        return runs.run([runs.PROGRAMS / "onmt-translate", *self.flags, "-src", source, *flags])

    def document(self, source: Path, kind: str, *flags: object) -> str:
        return self.run(source, "-input_format", kind, "-report", REPORT, *flags).stdout

    def lines(self, lines: Sequence[str], *flags: object) -> runs.Finished:
        FOLDER.mkdir(parents=True, exist_ok=True)
        source = FOLDER / "lines"
        source.write_text("".join(line + "\n" for line in lines))
        return self.run(source, *flags)

    def compare(
        self, plain: Sequence[str], protected: Sequence[str], *flags: object
    ) -> tuple[list[str], list[str], str]:
        """Both translations, and the speed with -protect and the flags over that without.

        The speed is by processor time, with the start of the program.
        """
        rounds = [
            (self.lines(plain), self.lines(protected, "-protect", "-report", REPORT, *flags))
            for _ in range(self.rounds)
        ]
        without, with_it = ([pair[side].processor_seconds for pair in rounds] for side in (0, 1))
        first, second = (finished.stdout.split("\n")[:-1] for finished in rounds[0])
        return first, second, tables.ratios(without, with_it)
