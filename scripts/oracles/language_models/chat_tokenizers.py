"""A small tokenizer in the style of each family, with a short template for its chat format."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as splitters
from tokenizers.processors import TemplateProcessing

from oracles.published.random_models import write_json

MERGES = 36

LLAMA3 = (
    "{{ bos_token }}{% for turn in messages %}"
    "{{ '<|start_header_id|>' + turn.role + '<|end_header_id|>\n\n' }}"
    "{{ turn.content | trim + '<|eot_id|>' }}{% endfor %}{% if add_generation_prompt %}"
    "{{ '<|start_header_id|>assistant<|end_header_id|>\n\n' }}{% endif %}"
)
MISTRAL_V3 = (
    "{{ bos_token }}{% for turn in messages %}"
    "{% if turn.role == 'user' and loop.last and messages[0].role == 'system' %}"
    '{{ "[INST] " + messages[0].content + "\\n\\n" + turn.content + "[/INST]" }}'
    '{% elif turn.role == "user" %}{{ "[INST] " + turn.content + "[/INST]" }}'
    '{% elif turn.role == "assistant" %}{{ " " + turn.content | trim + eos_token }}'
    "{% endif %}{% endfor %}"
)
CHATML = (
    "{% if messages[0].role != 'system' %}"
    "{{ '<|im_start|>system\nYou are kalo.<|im_end|>\n' }}{% endif %}{% for turn in messages %}"
    "{{ '<|im_start|>' + turn.role + '\n' + turn.content + '<|im_end|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
QWEN3 = (
    "{% for turn in messages %}{{ '<|im_start|>' + turn.role + '\\n' }}"
    "{% if turn.role == 'assistant' and loop.last %}{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}"
    "{{ turn.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}"
    "{% if enable_thinking is defined and enable_thinking is false %}"
    "{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}{% endif %}"
)


@dataclass(frozen=True)
class Tokens:
    """What a model's configuration must know about its tokenizer."""

    count: int
    start: int | None
    ends: list[int]


def learn(tokenizer: Tokenizer, lines: Sequence[str], alphabet: Sequence[str]) -> None:
    trainer = trainers.BpeTrainer(
        vocab_size=len(alphabet) + MERGES, initial_alphabet=list(alphabet), show_progress=False
    )
    tokenizer.train_from_iterator([*lines, *["user", "assistant", "\n\n"] * len(lines)], trainer)


def byte_level(lines: Sequence[str], digits: str, ignore_merges: bool) -> Tokenizer:
    pattern = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    tokenizer = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    tokenizer.pre_tokenizer = splitters.Sequence(
        [
            splitters.Split(Regex(pattern), "isolated"),
            splitters.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    learn(tokenizer, lines, splitters.ByteLevel.alphabet())
    return tokenizer


def save(
    folder: Path, tokenizer: Tokenizer, start: str | None, ends: Sequence[str], **settings: str
) -> Tokens:
    """The last of `ends` is the one that ends a turn."""
    start_id = tokenizer.token_to_id(start) if start else None
    if start:
        tokenizer.post_processor = TemplateProcessing(f"{start} $A", None, [(start, start_id)])
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_json(
        folder / "tokenizer_config.json",
        {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "bos_token": start,
            "eos_token": ends[-1],
            **settings,
        },
    )
    return Tokens(tokenizer.get_vocab_size(), start_id, list(map(tokenizer.token_to_id, ends)))


def write_llama(folder: Path, lines: Sequence[str], template: str = LLAMA3) -> Tokens:
    tokenizer = byte_level(lines, r"\p{N}{1,3}", ignore_merges=True)
    start, ends = "<|begin_of_text|>", ["<|end_of_text|>", "<|eot_id|>"]
    tokenizer.add_special_tokens([start, *ends, "<|start_header_id|>", "<|end_header_id|>"])
    return save(folder, tokenizer, start, ends, chat_template=template)


def write_mistral(folder: Path, lines: Sequence[str], template: str = MISTRAL_V3) -> Tokens:
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = splitters.Metaspace()
    learn(learner, lines, sorted({"▁", *"".join(lines).replace(" ", "")}))
    learned = json.loads(learner.to_str())["model"]
    specials = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]"]
    pieces = [piece for piece in learned["vocab"] if "\n" not in piece]
    tokens = [*specials, *(f"<0x{byte:02X}>" for byte in range(256)), *pieces]
    tokenizer = Tokenizer(
        models.BPE(
            {token: index for index, token in enumerate(tokens)},
            [tuple(merge) for merge in learned["merges"] if "".join(merge) in pieces],
            unk_token="<unk>",
            fuse_unk=True,
            byte_fallback=True,
        )
    )
    tokenizer.add_special_tokens(specials)
    tokenizer.pre_tokenizer = splitters.Metaspace(prepend_scheme="first", split=False)
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1, 0),
        ]
    )
    return save(folder, tokenizer, "<s>", ["</s>"], unk_token="<unk>", chat_template=template)


def write_qwen(folder: Path, lines: Sequence[str], template: str = CHATML) -> Tokens:
    tokenizer = byte_level(lines, r"\p{N}", ignore_merges=False)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    if "<think>" in template:
        tokenizer.add_tokens([AddedToken(tag, normalized=False) for tag in ("<think>", "</think>")])
    return save(
        folder, tokenizer, None, ["<|im_end|>"], pad_token="<|endoftext|>", chat_template=template
    )


TOKENIZERS: dict[str, Callable[[Path, Sequence[str]], Tokens]] = {
    "llama": write_llama,
    "mistral": write_mistral,
    "qwen2": write_qwen,
    "qwen3": lambda folder, lines: write_qwen(folder, lines, QWEN3),
}
