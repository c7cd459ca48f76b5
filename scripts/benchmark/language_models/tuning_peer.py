"""Makes a recipe's steps in Transformers, and prints the loss, tokens and seconds of each as JSON.

Arguments: the recipe, the steps, and for LoRA our checkpoint with the first down matrices. It is a
bare loop that saves what Transformers lets one save: fused attention without a mask, fused AdamW,
no cache of keys, and no logits before the first answer of a batch begins.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
import yaml
from safetensors.torch import load_file

from benchmark import workloads
from benchmark.language_models.common import MODEL, Pair

IGNORED = -100
OUR_NAMES = {
    "self_attn.q_proj": "self_attention.query",
    "self_attn.k_proj": "self_attention.key",
    "self_attn.v_proj": "self_attention.value",
    "self_attn.o_proj": "self_attention.output",
    "mlp.gate_proj": "feed_forward.inner",
    "mlp.up_proj": "feed_forward.factor",
    "mlp.down_proj": "feed_forward.outer",
}


def with_adapters(model: Any, options: dict[str, Any], checkpoint: str) -> Any:
    config = peft.LoraConfig(
        r=options["lora_rank"], lora_alpha=options["lora_alpha"], target_modules=list(OUR_NAMES)
    )
    adapted = peft.get_peft_model(model, config)
    tensors = load_file(checkpoint)
    for index, layer in enumerate(model.model.layers):
        for theirs, ours in OUR_NAMES.items():
            down = tensors[f"model.decoder.layers.{index}.{ours}.lora_down"]
            layer.get_submodule(theirs).lora_A["default"].weight.data.copy_(down)
    return adapted


def make_batch(tokenizer: Any, template: str, pairs: list[Pair]) -> dict[str, Any]:
    """The padding is on the right, where causal attention hides it."""
    inputs, labels = [], []
    for source, target in pairs:
        turn = {"role": "user", "content": template.format(src=source)}
        prompt = tokenizer.apply_chat_template([turn], add_generation_prompt=True)["input_ids"]
        answer = tokenizer.encode(target, add_special_tokens=False)
        inputs.append(torch.tensor(prompt + answer))
        labels.append(
            torch.tensor([IGNORED] * (len(prompt) - 1) + answer + [tokenizer.eos_token_id])
        )
    pad = torch.nn.utils.rnn.pad_sequence
    padded = pad(labels, batch_first=True, padding_value=IGNORED)
    kept = padded[:, int((padded != IGNORED).any(0).nonzero()[0]) :].contiguous()
    return {
        "input_ids": pad(inputs, batch_first=True),
        "labels": kept,
        "shift_labels": kept,
        "logits_to_keep": kept.size(1),
    }


def main(recipe: str, steps: str, adapters: str | None = None) -> None:
    options = yaml.safe_load(Path(recipe).read_text())
    corpus, size = options["data"]["corpus"], options["batch_size"]
    sides = (workloads.read_lines(Path(corpus[key])) for key in ("path_src", "path_tgt"))
    pairs = list(zip(*sides, strict=True))
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    batches = [
        make_batch(tokenizer, options["prompt_template"], pairs[start : start + size])
        for start in range(0, len(pairs), size)
    ]
    model = transformers.AutoModelForCausalLM.from_pretrained(
        MODEL, dtype="float32", attn_implementation="sdpa"
    ).train()
    if adapters:
        model = with_adapters(model, options, adapters)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(
        trained, options["learning_rate"], weight_decay=options["weight_decay"], fused=True
    )
    reports = []
    for step in range(int(steps)):
        batch = batches[step % len(batches)]
        start = time.perf_counter()
        loss = model(**batch, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, options["max_grad_norm"], foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        seconds = time.perf_counter() - start
        tokens = int((batch["labels"] != IGNORED).sum())
        reports.append({"loss": loss.item(), "tokens": tokens, "seconds": seconds})
        print(f"Step {step + 1}: {reports[-1]}", file=sys.stderr, flush=True)
    print(json.dumps(reports))


main(*sys.argv[1:])
