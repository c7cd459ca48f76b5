"""Writes the tests' tiny language models from made-up text, and Transformers' answers."""

import itertools
import shutil
from pathlib import Path

from oracles.language_models.peer import LanguageModel
from oracles.language_models.random_models import (
    LINEAR,
    LLAMA3,
    YARN,
    Settings,
    make_model,
    old_rope,
    rope,
)
from oracles.published.fixtures import write_lines_of_json
from oracles.toy_models import make_pairs

FOLDER = Path("tests/fixtures/language-models")
LENGTH = 12
# A lead that rounding cannot undo, for the best logit over the next in each step of greedy search.
MARGIN = 0.01
SIZES = {
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 20,
    "rms_norm_eps": 1e-3,
}
TIED = {"tie_word_embeddings": True}
MODELS: dict[str, Settings] = {
    "llama": {"hidden_size": 24, **TIED, **old_rope(LLAMA3)},
    "mistral": {"hidden_size": 16, "head_dim": 6, "sliding_window": 6, **old_rope(None)},
    "qwen2": {
        "hidden_size": 24,
        "use_sliding_window": True,
        "sliding_window": 6,
        "max_window_layers": 1,
        "extra_rows": 3,
        **TIED,
        **old_rope(LINEAR),
    },
    "qwen3": {"hidden_size": 16, "head_dim": 8, "num_hidden_layers": 3, **TIED, **rope(YARN)},
}


def is_telling(peer: LanguageModel, prompts: list[list[int]], answers: list[list[int]]) -> bool:
    """The answers differ and are plain text, and some end by themselves while others are cut."""
    ids = {index for answer in answers for index in answer}
    text = "".join(map(peer.text, answers))
    lengths = sorted(map(len, answers))
    leads = (
        peer.logits({"source": prompt, "target": answer}).topk(2).values.diff().abs().min()
        for prompt, answer in zip(prompts, answers, strict=True)
    )
    return (
        len(set(map(peer.text, answers)) - {""}) == len(answers)
        and 1 < lengths[0] < lengths[-1] == LENGTH
        and len(ids) >= LENGTH
        and max(ids) < peer.tokenizer.backend_tokenizer.get_vocab_size()
        and ids.isdisjoint(peer.tokenizer.added_tokens_decoder)
        and text.isprintable()
        and "\ufffd" not in text
        and min(leads) > MARGIN
    )


def write_fixtures() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    made_up = make_pairs(300, seed=1)
    lines = [line for pair in made_up for line in pair]
    pairs = [("kalo mipé x nunu 1234 lolo kaka", "kalo mi"), *made_up[:2], ("nu, 日本!", "ß MIPÉ")]
    for kind, settings in MODELS.items():
        for seed in itertools.count():
            shutil.rmtree(FOLDER / kind, ignore_errors=True)
            peer = make_model(kind, FOLDER / kind, lines, SIZES | settings, seed)
            prompts = [peer.prompt(source) for source, _ in pairs]
            answers = peer.greedy(prompts, LENGTH)
            if is_telling(peer, prompts, answers):
                break
        cases = [
            {
                "source": source,
                "target": target,
                "source_ids": ids["source"],
                "target_ids": ids["target"],
                "log_probability": round(peer.log_probability(ids), 5),
                "greedy_ids": answer,
                "greedy_text": peer.text(answer),
            }
            for (source, target), ids, answer in zip(
                pairs, map(peer.ids, pairs), answers, strict=True
            )
        ]
        rows = peer.logits(peer.ids(pairs[0])).tolist()
        logits = [[round(logit, 5) for logit in row] for row in rows]
        write_lines_of_json(FOLDER / kind / "expected.json", {"cases": cases, "logits": logits})
    print(f"Wrote {FOLDER}")
