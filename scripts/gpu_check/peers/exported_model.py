"""Times CTranslate2. Arguments: the device, an export's folder and the number of sentences."""

import sys
import time

import ctranslate2  # type: ignore[import-not-found]

from gpu_check import workload
from gpu_check.peers import answer, give_up


def main(device: str, export: str, count: str) -> None:
    title = f"CTranslate2 {ctranslate2.__version__}"
    if device == "cuda" and ctranslate2.get_cuda_device_count() == 0:
        give_up(f"{title} finds no card")
    dtype = "float16" if device == "cuda" else "float32"
    if dtype not in ctranslate2.get_supported_compute_types(device):
        give_up(f"{title} has no {dtype} on this device")
    engine = ctranslate2.Translator(export, device=device, compute_type=dtype)
    sources = [list(map(str, source)) for source in workload.make_sources(int(count))]

    def translate(sentences: list[list[str]]) -> int:
        """Returns the number of new tokens."""
        results = engine.translate_batch(
            sentences,
            max_batch_size=workload.BATCH_SENTENCES,
            beam_size=workload.BEAM,
            min_decoding_length=workload.DECODING_STEPS,
            max_decoding_length=workload.DECODING_STEPS,
        )
        return sum(len(result.hypotheses[0]) for result in results)

    try:
        translate(sources[: workload.BATCH_SENTENCES])
    except RuntimeError as error:
        # It loads cuBLAS at the first product, and may want another version than PyTorch has.
        if "cannot be loaded" in str(error):
            give_up(f"{title}: {error}")
        raise
    start = time.monotonic()
    tokens = translate(sources)
    answer(title, [tokens / (time.monotonic() - start)])


main(*sys.argv[1:])
