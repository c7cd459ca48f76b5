"""Each comparison yields its findings as text, with whether they hold."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import ctranslate2  # type: ignore[import-not-found]
import torch

from oracles.imports.peer import Pair
from oracles.language_models.commands import CommandError, Ours
from oracles.language_models.peer import Chat, LanguageModel

TOLERANCE = 1e-3
TEMPLATE = "Translate into German: {src}"
NOT_IN_CTRANSLATE2 = {"rotary_scaling", "sliding_window"}

Findings = Iterator[tuple[str, bool]]


@dataclass(frozen=True)
class Greedy:
    """Transformers' answers when the sources fill TEMPLATE."""

    pairs: Sequence[Pair]
    length: int
    prompts: Sequence[list[int]]
    answers: Sequence[list[int]]

    def first(self, count: int) -> "Greedy":
        return Greedy(self.pairs[:count], self.length, self.prompts[:count], self.answers[:count])


def prompts_of(chat: Chat, pairs: Sequence[Pair]) -> list[list[int]]:
    return [chat.prompt(TEMPLATE.format(src=source)) for source, _ in pairs]


def agreement(
    label: str, ours: Sequence[object], theirs: Sequence[object], share: float = 1
) -> tuple[str, bool]:
    same = sum(left == right for left, right in zip(ours, theirs, strict=True))
    return f"{label} {same}/{len(theirs)}", same >= share * len(theirs)


def gap(label: str, ours: torch.Tensor, theirs: torch.Tensor) -> tuple[str, bool]:
    largest = float((ours - theirs).abs().max()) if ours.shape == theirs.shape else math.inf
    return f"{label} {largest:.0e}", largest < TOLERANCE


def logits_of(peer: LanguageModel, pairs: Sequence[Pair]) -> torch.Tensor:
    return torch.cat([peer.logits(peer.ids(pair)).flatten() for pair in pairs])


def expect_refusal(peer: LanguageModel, ours: Ours, key: str) -> Findings:
    try:
        ours.import_from(peer.path)
    except CommandError as error:
        yield "refused by name", key in str(error)
    else:
        yield "refused by name", False


def compare_ids(chat: Chat, ours: Ours, pairs: Sequence[Pair]) -> Findings:
    """Transformers 5 leaves out SmolLM2's step that isolates digits, so either reading may hold."""
    found = ours.ids(pairs)
    text, holds = agreement("ids", found, list(map(chat.ids, pairs)))
    if not holds:
        written = Chat(chat.path, as_written=True)
        more, holds = agreement("by tokenizer.json", found, list(map(written.ids, pairs)))
        text += f" ({more})"
    yield text, holds


def compare_logits(peer: LanguageModel, ours: Ours, pairs: Sequence[Pair]) -> Findings:
    yield gap("logits", ours.logits(pairs), logits_of(peer, pairs))


def compare_scores(peer: LanguageModel, ours: Ours, pairs: Sequence[Pair]) -> Findings:
    found = [line["reference"]["log_probability"] for line in ours.translate(pairs, 1)]
    expected = [peer.log_probability(peer.ids(pair)) for pair in pairs]
    yield gap("scores", torch.tensor(found), torch.tensor(expected))


def compare_greedy(chat: Chat, ours: Ours, greedy: Greedy, share: float = 1) -> Findings:
    lines = ours.translate(greedy.pairs, greedy.length, "-prompt_template", TEMPLATE)
    found = [line["hypotheses"][0]["text"] for line in lines]
    yield agreement("greedy", found, list(map(chat.text, greedy.answers)), share)


def compare_transformers_export(peer: LanguageModel, ours: Ours, greedy: Greedy) -> Findings:
    exported = LanguageModel(ours.export("huggingface"))
    answers = exported.greedy(prompts_of(exported, greedy.pairs), greedy.length)
    yield agreement("export", answers, greedy.answers)
    pair = greedy.pairs[0]
    yield gap("its logits", exported.logits(peer.ids(pair)), peer.logits(peer.ids(pair)))
    turns = [("user", pair[0]), ("assistant", pair[1])]
    yield "its template", exported.render(turns) == peer.render(turns)


def compare_ctranslate2_export(peer: LanguageModel, ours: Ours, greedy: Greedy) -> Findings:
    try:
        folder = ours.export("ctranslate2")
    except CommandError as error:
        refusal = re.search(r"cannot express (\w+)", str(error))
        if not refusal:
            raise
        yield f"CTranslate2 lacks {refusal[1]}", refusal[1] in NOT_IN_CTRANSLATE2
        return
    generator = ctranslate2.Generator(str(folder), compute_type="float32", intra_threads=1)
    results = generator.generate_batch(
        list(map(peer.tokenizer.convert_ids_to_tokens, greedy.prompts)),
        max_length=greedy.length,
        end_token=peer.ends,
        include_prompt_in_result=False,
    )
    yield agreement("CTranslate2", [result.sequences_ids[0] for result in results], greedy.answers)
