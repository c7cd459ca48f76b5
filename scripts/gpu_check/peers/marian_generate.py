"""Times Transformers' `generate`, on a Marian model of the shape of `base` with random weights.

Arguments: the device and the number of sentences.
"""

import sys
import time

import torch
import transformers

from gpu_check import workload
from gpu_check.peers import answer
from gpu_check.peers.pytorch_device import need_device


def main(device: str, count: str) -> None:
    need_device(device)
    # It would compile a plan for each shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    stack = {
        "layers": workload.LAYERS,
        "attention_heads": workload.HEADS,
        "ffn_dim": workload.FEED_FORWARD,
    }
    config = transformers.MarianConfig(
        vocab_size=workload.VOCABULARY,
        d_model=workload.WIDTH,
        activation_function="relu",
        pad_token_id=workload.PADDING,
        decoder_start_token_id=workload.START,
        eos_token_id=workload.END,
        forced_eos_token_id=None,
        **{f"{side}_{key}": stack[key] for side in ("encoder", "decoder") for key in stack},
    )
    dtype = torch.float16 if device == "cuda" else torch.float32
    model = transformers.MarianMTModel(config).to(device, dtype).eval()
    sources, steps = workload.make_sources(int(count)), workload.DECODING_STEPS
    batches = torch.tensor(sources).split(workload.BATCH_SENTENCES)

    def translate(batch: torch.Tensor) -> int:
        """Returns the number of new tokens."""
        found = model.generate(
            batch.to(device), num_beams=workload.BEAM, min_new_tokens=steps, max_new_tokens=steps
        )
        return int(found.cpu()[:, 1:].numel())

    translate(batches[0])
    start = time.monotonic()
    tokens = sum(map(translate, batches))
    answer(f"Transformers {transformers.__version__}", [tokens / (time.monotonic() - start)])


main(*sys.argv[1:])
