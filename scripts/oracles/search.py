"""Records what OpenNMT-py's beam search finds in a table of scores, under its rarer options."""

import json
from pathlib import Path
from typing import Any

import torch
from onmt.translate.beam_search import BeamSearch, GNMTGlobalScorer

FIXTURE = Path("tests/fixtures/opennmt-py-search.json")
TOKENS, SOURCE, STEPS, BEAM, N_BEST = 9, 4, 12, 3, 2
PADDING, START, END = 1, 2, 3
# The length penalty, the coverage penalty, stepwise_penalty and ratio.
SETTINGS = [
    ("avg", "none", False, 0.0),
    ("avg", "none", False, 3.0),
    ("none", "none", False, 0.0),
    ("none", "none", False, 2.0),
    ("wu", "wu", True, 0.0),
    ("wu", "summary", False, 0.0),
    ("wu", "summary", True, 0.0),
    ("avg", "summary", True, 1.5),
]


def search(
    logs: torch.Tensor, attention: torch.Tensor, setting: tuple[str, str, bool, float]
) -> Any:
    """Both tables have a row for the hypothesis's last token."""
    length_penalty, coverage_penalty, stepwise, ratio = setting
    beta = 0 if coverage_penalty == "none" else 0.8
    alpha = 0 if length_penalty == "none" else 1
    beam = BeamSearch(
        beam_size=BEAM,
        batch_size=1,
        pad=PADDING,
        bos=START,
        eos=END,
        unk=0,
        start=START,
        n_best=N_BEST,
        global_scorer=GNMTGlobalScorer(alpha, beta, length_penalty, coverage_penalty),
        min_length=2,
        max_length=STEPS,
        return_attention=False,
        block_ngram_repeat=0,
        exclusion_tokens=set(),
        stepwise_penalty=stepwise,
        ratio=ratio,
        ban_unk_token=False,
    )
    beam.initialize(torch.zeros(1, SOURCE, 1), torch.tensor([SOURCE]))
    while not beam.done:
        last = beam.current_predictions
        beam.advance(logs[last].clone(), attention[last].unsqueeze(1).clone())
        if any(beam.is_finished_list[0]):
            beam.update_finished()
    found = zip(beam.predictions[0], beam.scores[0], strict=True)
    return [
        {"tokens": [t for t in ids.tolist() if t != END], "score": score} for ids, score in found
    ]


def draw_case() -> dict[str, Any]:
    logits = torch.randn(TOKENS, TOKENS)
    logits[:, [PADDING, START]] = -100
    logs = logits.log_softmax(1).double().round(decimals=4)
    attention = torch.randn(TOKENS, SOURCE).mul(2).softmax(1).double().round(decimals=4)
    return {
        "log_probabilities": logs.flatten().tolist(),
        "attention": attention.flatten().tolist(),
        "found": [search(logs.float(), attention.float(), setting) for setting in SETTINGS],
    }


def write_fixture() -> None:
    torch.manual_seed(1)
    cases = ",\n".join(json.dumps(draw_case()) for _ in range(12))
    FIXTURE.write_text(f'{{"settings": {json.dumps(SETTINGS)}, "cases": [\n{cases}\n]}}\n')
    print(f"Wrote {FIXTURE}")


if __name__ == "__main__":
    write_fixture()
