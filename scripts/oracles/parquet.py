"""Writes tests/fixtures/parquet with pyarrow: python scripts/oracles/parquet.py."""

from pathlib import Path

import pyarrow
import pyarrow.parquet

FOLDER = Path("tests/fixtures/parquet")
PAIRS = [('a "cat" \\ here', "ein\nKäter"), ("alone", None), ("yes", "ja")]


def write_fixtures() -> None:
    FOLDER.mkdir(exist_ok=True)
    nested = [{"translation": {"de": target, "en": source}} for source, target in PAIRS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(nested), FOLDER / "nested.parquet")
    flat = [
        {"id": 1, "right": target, "left": source, "note": "x", "tags": ["a", "b"]}
        for source, target in PAIRS
    ]
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist(flat),
        FOLDER / "flat.parquet",
        row_group_size=2,
        compression="zstd",
        data_page_version="2.0",
    )


if __name__ == "__main__":
    write_fixtures()
