"""What Transformers says about a language model's folder."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from oracles.imports.peer import Ids, Pair


class Chat:
    """A tokenizer with its chat template."""

    def __init__(self, path: Path, as_written: bool = False) -> None:
        """Unless `as_written`, a tokenizer's class may replace parts of tokenizer.json."""
        self.path = path
        kind = PreTrainedTokenizerFast if as_written else AutoTokenizer
        self.tokenizer = kind.from_pretrained(path)
        self.end: int = self.tokenizer.eos_token_id

    def render(self, turns: Sequence[tuple[str, str]]) -> list[int]:
        found: list[int] = self.tokenizer.apply_chat_template(
            [{"role": role, "content": content} for role, content in turns],
            add_generation_prompt=turns[-1][0] == "user",
            enable_thinking=False,
            return_dict=False,
        )
        return found

    def prompt(self, line: str, system: str | None = None) -> list[int]:
        return self.render([*([("system", system)] if system else []), ("user", line)])

    def ids(self, pair: Pair) -> Ids:
        """The target is cut from the whole conversation, and has no end token."""
        prompt = self.prompt(pair[0])
        whole = self.render([("user", pair[0]), ("assistant", pair[1])])
        if whole[: len(prompt)] != prompt:
            raise ValueError(f"the answer changes the ids of its prompt: {pair}")
        return {"source": prompt, "target": whole[len(prompt) : whole.index(self.end, len(prompt))]}

    def text(self, ids: Sequence[int]) -> str:
        return " ".join(self.tokenizer.decode(ids, skip_special_tokens=True).split())


class LanguageModel(Chat):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.model = AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32).eval()
        ends = self.model.generation_config.eos_token_id
        self.ends: list[int] = ends if isinstance(ends, list) else [ends]

    def logits(self, ids: Ids) -> torch.Tensor:
        """Those of the prompt's last position and of each position of the answer."""
        tokens = torch.tensor([ids["source"] + ids["target"]])
        with torch.no_grad():
            return self.model(tokens, logits_to_keep=len(ids["target"]) + 1).logits[0]

    def log_probability(self, ids: Ids) -> float:
        """Of the answer and the token that ends its turn."""
        gold = torch.tensor([*ids["target"], self.end])[:, None]
        return float(self.logits(ids).log_softmax(1).gather(1, gold).sum())

    def greedy(self, prompts: Sequence[list[int]], length: int) -> list[list[int]]:
        """At most `length` new ids for each prompt of one batch, without the end token."""
        width = max(map(len, prompts))
        found = self.model.generate(
            torch.tensor([[self.end] * (width - len(ids)) + ids for ids in prompts]),
            attention_mask=torch.tensor(
                [[0] * (width - len(ids)) + [1] * len(ids) for ids in prompts]
            ),
            do_sample=False,
            max_new_tokens=length,
            pad_token_id=self.end,
        )
        return [
            list(itertools.takewhile(lambda index: index not in self.ends, ids))
            for ids in found[:, width:].tolist()
        ]
