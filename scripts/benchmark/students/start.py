"""How soon a released model has translated one line, with and without its packed weights kept."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmark import workloads
from benchmark.runs import OUTPUT, PROGRAMS, Finished, run
from benchmark.tables import mebibytes, print_head, print_row, ratios


def compare(model: Path, line: str, rounds: int) -> None:
    print_head(
        *("Precision", "Packing, s", "First start, s", "Later starts, s", "Ratio (range)"),
        *("Peak when packing, MiB", "In later starts"),
    )
    # Beside the other results, since the usual temporary folder may be in memory.
    OUTPUT.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=OUTPUT.parent) as folder:
        source = Path(folder) / "line"
        workloads.write_lines(source, [line])

        def start(precision: str, keeps: bool) -> Finished:
            command = [
                *(PROGRAMS / "onmt-translate", "-model", model, "-src", source),
                *("-precision", precision, "-beam_size", 1, "-max_length", 16),
                *("-keep_packed", str(keeps).lower()),
            ]
            return run(command, {"ONMT_CACHE": folder})

        for precision in ("int8", "int4"):
            start(precision, keeps=False)  # It brings the file into the page cache.
            first = start(precision, keeps=True)
            pairs = [
                (start(precision, keeps=False), start(precision, keeps=True)) for _ in range(rounds)
            ]
            packing, later = ([pair[at].seconds for pair in pairs] for at in (0, 1))
            print_row(
                precision,
                *(f"{seconds:.2f}" for seconds in (median(packing), first.seconds, median(later))),
                ratios(later, packing),
                *(mebibytes(finished.peak_bytes) for finished in pairs[0]),
            )
