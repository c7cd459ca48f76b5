"""What lower precision costs in BLEU, and whether CTranslate2 gives our translations."""

from collections.abc import Sequence

import sacrebleu

from benchmark import workloads
from benchmark.tables import print_head, print_row
from benchmark.translate.engines import CTranslate2, Ours, Settings
from benchmark.translate.models import Model


def compare_precisions(models: Sequence[Model], precisions: Sequence[str], threads: int) -> None:
    """With onmt-translate's own length penalty and limits, as users run it."""
    print_head("Model", "Beam", "Lines", "Precision", "BLEU, test2016", f"To {precisions[0]}")
    for model in models:
        beam = 1 if model.is_large else 5
        lines = model.text("test2016")
        references = workloads.read_lines(workloads.RAW / "test2016.de")[: len(lines)]
        scores = []
        for precision in precisions:
            output = Ours(model, precision).run(lines, beam, Settings(128, threads)).stdout
            translations = model.detokenized(output.removesuffix("\n").split("\n"))
            scores.append(sacrebleu.corpus_bleu(translations, [references]).score)
            change = f"{scores[-1] - scores[0]:+.2f}"
            print_row(f"`{model.name}`", beam, len(lines), precision, f"{scores[-1]:.2f}", change)


def compare_outputs(models: Sequence[Model], threads: int) -> None:
    print_head("Model", "Lines of test2016", "Equal in CTranslate2, greedy fp32")
    for model in models:
        lines = model.text("test2016")
        ours = Ours(model, "fp32").translate(lines, 1, Settings(128, threads))
        peer = CTranslate2(model, "fp32")
        theirs = peer.translate(lines, 1, Settings(128, 1, workers=threads, backend="oneDNN"))
        peer.close()
        pairs = zip(ours.lines, theirs.lines, strict=True)
        equal = sum(left.split() == right.split() for left, right in pairs)
        print_row(f"`{model.name}`", len(lines), f"{equal} ({equal / len(lines):.1%})")
