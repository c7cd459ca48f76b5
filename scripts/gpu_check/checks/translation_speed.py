"""How fast a model of the shape of `base` decodes, here and in other engines."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path

from gpu_check import workload
from gpu_check.outcomes import Skipped, require
from gpu_check.toolkit import Toolkit, last_match

MODEL = Path("base.safetensors")
# The sentences for each engine on a card. onmt-translate cannot warm up before it is timed, so it
# gets the most.
SENTENCES = {"auto": 8192, "reference": 2048, "ctranslate2": 2048, "transformers": 512}
SENTENCES_ON_CPU = 4


def count_sentences(toolkit: Toolkit, engine: str) -> int:
    return SENTENCES[engine] if toolkit.on_gpu else SENTENCES_ON_CPU


def untrained_model(toolkit: Toolkit) -> Path:
    if not MODEL.exists():
        toolkit.train("untrained", 1, "-batch_size", 128)
        toolkit.run("onmt-model", "release", "-model", "untrained/model", "-output", MODEL)
    return MODEL


def time_ours(toolkit: Toolkit, kernels: str) -> float:
    sentences, steps = count_sentences(toolkit, kernels), workload.DECODING_STEPS
    workload.write_sentences(Path("sources"), workload.make_sources(sentences))
    log = toolkit.compute(
        "onmt-translate",
        *("-model", untrained_model(toolkit), "-src", "sources", "-output", "translations"),
        *("-kernels", kernels, "-precision", "fp16" if toolkit.on_gpu else "fp32"),
        *("-beam_size", workload.BEAM, "-batch_size", workload.BATCH_SENTENCES),
        *("-min_length", steps - 1, "-max_length", steps, "-max_length_ratio", 0, "-report_time"),
    )
    # The last step may give an end token, which the log does not count.
    tokens = int(last_match(r"lines into (\d+) tokens", log))
    require(
        sentences * (steps - 1) <= tokens <= sentences * steps,
        f"{sentences} sentences of {steps} steps gave {tokens} tokens",
    )
    seconds = tokens / float(last_match(r"Tokens per second: ([\d.]+)", log))
    toolkit.rates[f"translation-{kernels}"] = sentences * steps / seconds
    return sentences * steps / seconds


def ours(toolkit: Toolkit) -> Iterator[str]:
    auto = time_ours(toolkit, "auto")
    yield f"{auto:,.0f} target tokens/s with a beam of {workload.BEAM}"
    reference = time_ours(toolkit, "reference")
    yield f"  {auto / reference:.2f} times the {reference:,.0f} of -kernels reference"


def need_package(name: str) -> None:
    if importlib.util.find_spec(name) is None:
        raise Skipped(f"the Python package {name} is not installed")


def compare(toolkit: Toolkit, peer: str, *arguments: object) -> Iterator[str]:
    title, (theirs,) = toolkit.ask_peer(peer, *arguments)
    yield f"{theirs:,.0f} target tokens/s in {title}"
    rate = toolkit.rates.get("translation-auto") or time_ours(toolkit, "auto")
    yield f"  onmt-translate is {rate / theirs:.2f} times as fast"


def beside_transformers(toolkit: Toolkit) -> Iterator[str]:
    need_package("transformers")
    yield from compare(toolkit, "marian_generate", count_sentences(toolkit, "transformers"))


def beside_ctranslate2(toolkit: Toolkit) -> Iterator[str]:
    need_package("ctranslate2")
    export = ("-format", "ctranslate2", "-output", "export")
    toolkit.run("onmt-model", "release", "-model", untrained_model(toolkit), *export)
    yield from compare(toolkit, "exported_model", "export", count_sentences(toolkit, "ctranslate2"))
