"""The command line of scripts/bench documents."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmark.documents import catalogs, markup, pages
from benchmark.documents.translator import Translator

T5 = ["-model", "hf:google-t5/t5-small", "-src_prefix", "translate English to German:"]


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/bench documents",
        description="Prints a table of docs/documents.md. Any other flags go to onmt-translate, "
        "whose model is t5-small unless they name one.",
        allow_abbrev=False,
    )
    parser.add_argument("table", choices=["catalogs", "tags", "terms", "pages"])
    parser.add_argument(
        "--markup",
        type=Path,
        default=Path("corpora/markup"),
        help="the English-German files of github.com/amazon-science/mt-markup-tags, named "
        "test-glossary.en and so on; default: corpora/markup",
    )
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--rounds", type=int, default=3, help="for speed; default: 3")
    arguments, flags = parser.parse_known_args(words)
    translator = Translator(flags if "-model" in flags else [*T5, *flags], arguments.rounds)
    match arguments.table:
        case "catalogs":
            catalogs.measure(translator)
        case "tags":
            markup.measure_tags(translator, arguments.markup, arguments.split)
        case "terms":
            markup.measure_terms(translator, arguments.markup, arguments.split)
        case "pages":
            pages.measure(translator)
