"""Fine-tunes with Transformers' Trainer, and prints its target tokens per second.

Arguments: the sentences in a batch, fp32 or bf16, the steps of warm-up, and the timed steps. It
does the work of `preset: finetune`, with fused AdamW and batches grouped by length, but without
label smoothing, which would cost it more time and memory.
"""

import sys
import time
from typing import Any

import transformers

from benchmark import workloads
from benchmark.published.engines import FOLDER, MODEL, PREFIX


def main(batch: str, dtype: str, warm_up: str, steps: str) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL)
    english, german = (workloads.read_lines(workloads.RAW / f"train.{end}") for end in ("en", "de"))
    encoded = tokenizer([f"{PREFIX} {line}" for line in english], text_target=german)
    pairs = [dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)]
    starts: list[tuple[float, int]] = []  # When each step began, and its target tokens.

    class Timed(transformers.Seq2SeqTrainer):  # type: ignore[misc]
        def training_step(self, model: Any, inputs: Any, *rest: Any) -> Any:
            starts.append((time.perf_counter(), int((inputs["labels"] >= 0).sum())))
            return super().training_step(model, inputs, *rest)

    settings = transformers.Seq2SeqTrainingArguments(
        output_dir=str(FOLDER / "trainer"),
        use_cpu=True,
        bf16=dtype == "bf16",
        optim="adamw_torch_fused",
        learning_rate=0.0002,
        per_device_train_batch_size=int(batch),
        train_sampling_strategy="group_by_length",
        max_steps=int(warm_up) + int(steps) + 1,
        save_strategy="no",
        disable_tqdm=True,
    )
    collator = transformers.DataCollatorForSeq2Seq(tokenizer, model)
    Timed(model, settings, collator, pairs).train()
    timed = starts[int(warm_up) :]
    print(sum(tokens for _, tokens in timed[:-1]) / (timed[-1][0] - timed[0][0]))


main(*sys.argv[1:])
