"""Serves an export. Arguments: its folder, inter_threads and intra_threads."""

import sys
from pathlib import Path

import ctranslate2  # type: ignore[import-not-found]

from benchmark.translate.peer import MAX_LENGTH, Sentences, serve


def main(export: str, inter_threads: str, intra_threads: str) -> None:
    engine = ctranslate2.Translator(
        export, inter_threads=int(inter_threads), intra_threads=int(intra_threads)
    )

    def translate(sources: Sentences, beam: int, batch: int) -> Sentences:
        # With a length penalty it would go on after the best hypothesis has ended, and we do not.
        results = engine.translate_batch(
            sources,
            max_batch_size=batch,
            beam_size=beam,
            length_penalty=0,
            min_decoding_length=0,
            max_decoding_length=MAX_LENGTH,
        )
        return [result.hypotheses[0] for result in results]

    serve(Path(export), translate)


main(*sys.argv[1:])
