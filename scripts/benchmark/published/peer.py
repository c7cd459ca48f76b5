"""Serves a model in another toolkit. Arguments: its name, the tokenizer, and its loader's own.

Each line of stdin is a request with `lines`, `beam` and `batch`. Its answer has the translations
as `lines`, and the `seconds` that they took, with tokenization.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import ctranslate2  # type: ignore[import-not-found]
import torch
import transformers

from benchmark.published.engines import MAX_LENGTH

Ids = list[list[int]]
Translate = Callable[[Ids, int, int], Ids]  # From the sources, the beam size and the batch size.


def load_transformers(tokenizer: transformers.AutoTokenizer, folder: str, dtype: str) -> Translate:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=dtype).eval()

    def translate(sources: Ids, beam: int, batch: int) -> Ids:
        # Sorted, as the other engines sort, since padding would cost it most of its time.
        order = sorted(range(len(sources)), key=lambda index: len(sources[index]))
        targets: dict[int, list[int]] = {}
        for start in range(0, len(order), batch):
            part = order[start : start + batch]
            inputs = tokenizer.pad({"input_ids": [sources[at] for at in part]}, return_tensors="pt")
            with torch.inference_mode():
                found = model.generate(**inputs, num_beams=beam, max_new_tokens=MAX_LENGTH)
            targets.update(zip(part, found.tolist(), strict=True))
        return [targets[index] for index in range(len(sources))]

    return translate


def load_ctranslate2(
    tokenizer: transformers.AutoTokenizer, folder: str, workers: str, threads: str
) -> Translate:
    engine = ctranslate2.Translator(folder, inter_threads=int(workers), intra_threads=int(threads))
    kept = -1 if json.loads(Path(folder, "config.json").read_text())["add_source_eos"] else None

    def translate(sources: Ids, beam: int, batch: int) -> Ids:
        results = engine.translate_batch(
            [tokenizer.convert_ids_to_tokens(ids[:kept]) for ids in sources],
            max_batch_size=batch,
            beam_size=beam,
            max_decoding_length=MAX_LENGTH,
        )
        return [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]

    return translate


def main(toolkit: str, tokenizer_folder: str, *arguments: str) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_folder)
    loaders: dict[str, Callable[..., Translate]] = {
        "transformers": load_transformers,
        "ctranslate2": load_ctranslate2,
    }
    translate = loaders[toolkit](tokenizer, *arguments)
    for request in map(json.loads, sys.stdin):
        start = time.perf_counter()
        sources = tokenizer(request["lines"])["input_ids"]
        targets = translate(sources, request["beam"], request["batch"])
        texts = tokenizer.batch_decode(targets, skip_special_tokens=True)
        lines = [" ".join(text.split()) for text in texts]
        print(json.dumps({"lines": lines, "seconds": time.perf_counter() - start}), flush=True)


main(*sys.argv[1:])
