"""Markdown tables on stdout, a row at a time."""

from collections.abc import Sequence
from statistics import median


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")


def mebibytes(count: float) -> str:
    return f"{count / (1 << 20):,.0f}"


def ratios(values: Sequence[float], baselines: Sequence[float]) -> str:
    """The median and the range. Each value is compared with the baseline of its own round."""
    each = [value / baseline for value, baseline in zip(values, baselines, strict=True)]
    return f"{median(each):.2f} ({min(each):.2f}-{max(each):.2f})"
