"""Serves a model in another toolkit. Arguments: its name, our export, the prompt, and its own.

It answers the first line of stdin once it has loaded. Each later line is a request with `lines`
and `batch`. Its answer has the translations as `lines`, and the `seconds` that they took, with
tokenization.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmark.language_models.common import MAX_LENGTH
from benchmark.language_models.prompts import Ids, Prompts, shared_length

Generate = Callable[[Ids, int], Ids]  # From the prompts and the batch size.


def load_transformers(prompts: Prompts, folder: str) -> Generate:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="left")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32").eval()
    search = {"do_sample": False, "num_beams": 1, "max_new_tokens": MAX_LENGTH}

    def generate(sources: Ids, batch: int) -> Ids:
        order = sorted(range(len(sources)), key=lambda index: len(sources[index]))
        answers: dict[int, list[int]] = {}
        for start in range(0, len(order), batch):
            part = order[start : start + batch]
            inputs = tokenizer.pad({"input_ids": [sources[at] for at in part]}, return_tensors="pt")
            found = model.generate(**inputs, **search)[:, inputs["input_ids"].size(1) :]
            answers.update(zip(part, found.tolist(), strict=True))
        return [answers[index] for index in range(len(sources))]

    return generate


def load_ctranslate2(prompts: Prompts, folder: str, workers: str, threads: str) -> Generate:
    # Its converters import these if they can, which would count toward its time for loading.
    sys.modules.update(torch=None, transformers=None)  # type: ignore[call-overload]
    import ctranslate2  # type: ignore[import-not-found]

    engine = ctranslate2.Generator(folder, inter_threads=int(workers), intra_threads=int(threads))
    shared = shared_length(prompts.encode(["A", "b", "", "1"]))

    def generate(sources: Ids, batch: int) -> Ids:
        tokens = [list(map(prompts.tokenizer.id_to_token, ids)) for ids in sources]
        results = engine.generate_batch(
            [each[shared:] for each in tokens],
            static_prompt=tokens[0][:shared],
            include_prompt_in_result=False,
            max_batch_size=batch,
            max_length=MAX_LENGTH,
        )
        return [result.sequences_ids[0] for result in results]

    return generate


def main(toolkit: str, export: str, prompt: str, *arguments: str) -> None:
    prompts = Prompts(Path(export), Path(prompt))
    loaders: dict[str, Callable[..., Generate]] = {
        "transformers": load_transformers,
        "ctranslate2": load_ctranslate2,
    }
    generate = loaders[toolkit](prompts, *arguments)
    sys.stdin.readline()
    print("Loaded", flush=True)
    for request in map(json.loads, sys.stdin):
        start = time.perf_counter()
        lines = prompts.decode(generate(prompts.encode(request["lines"]), request["batch"]))
        print(json.dumps({"lines": lines, "seconds": time.perf_counter() - start}), flush=True)


main(*sys.argv[1:])
