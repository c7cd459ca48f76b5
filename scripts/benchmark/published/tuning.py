"""Fine-tuning t5-small on Multi30k: its speed and memory, what it gains, and its exports."""

import shutil
import sys
from pathlib import Path
from statistics import median

from benchmark import ceiling, workloads
from benchmark.published.engines import FOLDER, THREADS, CTranslate2, Engine, Ours, Transformers
from benchmark.published.translation import bleu, equal_lines
from benchmark.runs import PROGRAMS, Timing, events, overall_rate, run, run_ours
from benchmark.speed import HAS_BF16, KEEP_PAGES
from benchmark.tables import mebibytes, print_head, print_row, ratios

RECIPE = Path("config-examples/finetune-t5.yaml")
BATCH = 96  # Sentences, with about as many tokens as a batch of the recipe.
STEPS = 5  # Between reports. A timed run makes three, and the first is warm-up.
SHAPE = "base"  # The workload whose matrices are those of t5-small.


def time_ours(dtype: str) -> Timing:
    finished = run_ours(
        *(RECIPE, "-model_dtype", dtype, "-threads", THREADS, "-batch_type", "sents"),
        *("-batch_size", BATCH, "-report_every", STEPS, "-train_steps", 3 * STEPS),
    )
    reports = [(line["tgt_tokens"], line["tgt_tokens_per_s"]) for line in events("train")]
    return Timing(overall_rate(reports), finished.peak_bytes)


def time_trainer(dtype: str, environment: dict[str, str]) -> Timing:
    program = [sys.executable, "-m", "benchmark.published.trainer_peer"]
    variables = {"OMP_NUM_THREADS": str(THREADS), **environment}
    finished = run([*program, BATCH, dtype, STEPS, 2 * STEPS], variables)
    return Timing(float(finished.stdout.split()[-1]), finished.peak_bytes)


def compare_speed(rounds: int) -> None:
    print_head("Trainer", "Target tokens/s", "Ours / it (range)", "Peak, MiB", "Ours / it")
    for dtype in ("bf16", "fp32") if HAS_BF16 else ("fp32",):
        timings: list[list[Timing]] = [[], [], []]
        reached = []
        highest = 0.0
        for number in range(rounds):
            ours = time_ours(dtype)
            reached.append(ceiling.reached_gigaflops(SHAPE, ours))
            highest = max(highest, *ceiling.gigaflops(SHAPE, dtype).values())
            timings[0].append(ours)
            timings[1].append(time_trainer(dtype, {}))
            if number == 0:
                timings[2].append(time_trainer(dtype, KEEP_PAGES))
        rates = [[timing.tokens_per_s for timing in each] for each in timings]
        peaks = [median(timing.peak_bytes for timing in each) for each in timings]
        for index, name in enumerate(("`onmt-train`", "Trainer", "Trainer with tuned malloc")):
            print_row(
                *(f"{name}, {dtype}", f"{median(rates[index]):,.0f}"),
                ratios(rates[0][: len(rates[index])], rates[index]) if index else "",
                *(mebibytes(peaks[index]), f"{peaks[0] / peaks[index]:.2f}" if index else ""),
            )
        share = ratios(reached, [highest] * rounds)
        print_row(f"The ceiling, {highest:.0f} GFLOP/s", "", share, "", "")


def compare_gain() -> None:
    """Trains for the recipe's 20 minutes, and translates test2016 with beam 4."""
    folder = FOLDER / "tuned"
    shutil.rmtree(folder, ignore_errors=True)
    model = folder / "model"
    training = run([PROGRAMS / "onmt-train", "-config", RECIPE, "-save_model", model])
    (folder / "log").write_text(training.log)
    print(f"Trained for {training.seconds:,.0f} s in {mebibytes(training.peak_bytes)} MiB.\n")
    for toolkit in ("huggingface", "ctranslate2"):
        flags = ("-model", model, "-format", toolkit, "-output", folder / toolkit)
        run([PROGRAMS / "onmt-model", "release", *flags])
    engines: dict[str, Engine] = {
        "Before": Ours(),
        "After": Ours(model=model),
        "Its export, in Transformers": Transformers(model=folder / "huggingface"),
        "Its export, in CTranslate2": CTranslate2(folder / "ctranslate2"),
    }
    sources, references = (
        workloads.read_lines(workloads.RAW / f"test2016.{end}") for end in ("en", "de")
    )
    print_head("Model", "BLEU, greedy", "Lines equal to ours", "BLEU, beam 4")
    greedy = {name: engine.translate(sources, 1).lines for name, engine in engines.items()}
    for name, engine in engines.items():
        print_row(
            *(name, bleu(greedy[name], references)),
            "" if isinstance(engine, Ours) else equal_lines(greedy[name], greedy["After"]),
            bleu(engine.translate(sources, 4).lines, references),
        )
