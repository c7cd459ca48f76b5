"""Peak memory for a short input and for one a hundred times as long."""

import sys

from benchmark.runs import run
from benchmark.tables import mebibytes, print_head, print_row
from benchmark.translate.engines import Ours, Settings
from benchmark.translate.models import FOLDER, Model

MAX_LENGTH = 3


def compare(model: Model, precision: str, threads: int) -> None:
    """The lines are short and so are their translations, or a million would take ten minutes."""
    print_head("Model", "Precision", "Input, greedy", "Lines", "Seconds", "Peak RSS, MiB")
    words = sorted({word for line in model.text("val") for word in line.split()})
    source, output = FOLDER / "memory.in", FOLDER / "memory.out"
    fewest = model.most_lines or 10_000
    for count in (fewest, 100 * fewest):
        # A line at a time: the kernel counts this process's peak for its child too.
        with source.open("w", encoding="utf-8") as file:
            for index in range(count):
                cycle, first = divmod(index, len(words))
                file.write(f"{words[first]} {words[(first + cycle) % len(words)]}\n")
        command = Ours(model, precision).command(1, Settings(256, threads))
        finished = run([*command, "-max_length", MAX_LENGTH, "-src", source, "-output", output])
        with output.open("rb") as file:
            if sum(1 for _ in file) != count:
                sys.exit(f"error: {output} does not have {count} lines")
        print_row(
            *(f"`{model.name}`", precision, f"Two words a line, at most {MAX_LENGTH} tokens out"),
            *(f"{count:,}", f"{finished.seconds:.0f}", mebibytes(finished.peak_bytes)),
        )
    source.unlink()
    output.unlink()
