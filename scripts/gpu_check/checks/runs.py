"""The checks that whole runs give the right results."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gpu_check import cards
from gpu_check.outcomes import Skipped, require
from gpu_check.toolkit import Reports, Toolkit, last_match

GIB = 1 << 30
NO_DROPOUT = ("-dropout", 0, "-attention_dropout", 0)


def largest_gap(found: Reports, expected: Reports) -> float:
    return max(abs(float(a["xent"] - b["xent"])) for a, b in zip(found, expected, strict=True))


def recovery(toolkit: Toolkit) -> Iterator[str]:
    flags = (*NO_DROPOUT, "-batch_size", 32768 if toolkit.on_gpu else 4096)
    whole = toolkit.train("whole", 2, *flags)
    train_cut = partial(toolkit.train, "cut", 2, *flags, "-memory_limit", "2GiB")
    # The driver's count includes the context, which onmt-train cannot see all of.
    cut, by_driver = cards.with_peak_bytes(train_cut) if toolkit.on_gpu else (train_cut(), 0)
    last, gap = cut[-1], largest_gap(cut, whole)
    peak = by_driver or last["peak_memory_bytes"]
    yield require(
        last["pieces"] > 1 and last["skipped_pairs"] == 0 and peak <= 2 * GIB and gap < 0.01,
        f"{last['pieces']} pieces, {sum(report['retries'] for report in cut)} retries, "
        f"{last['skipped_pairs']} pairs skipped, losses within {gap:.1e}, "
        f"peak {last['peak_memory_bytes'] / GIB:.2f} GiB by its own count"
        + (f" and {by_driver / GIB:.2f} by the driver's" if by_driver else ""),
    )


def resume(toolkit: Toolkit) -> Iterator[str]:
    small = ("-batch_size", 512)
    unbroken = toolkit.train("unbroken", 6, *small)
    fresh = toolkit.train("resumed", 3, *small)
    resumed = toolkit.train("resumed", 6, *small)
    growth = resumed[-1]["peak_memory_bytes"] / fresh[-1]["peak_memory_bytes"]
    gap = largest_gap(resumed, unbroken)
    yield require(
        gap < 0.01 and growth < 1.05, f"losses within {gap:.1e}, {growth:.2f} times the memory"
    )
    toolkit.train("resumed", 7, *small, device="cpu")
    steps = [report["step"] for report in toolkit.train("resumed", 8, *small)]
    require(steps == list(range(1, 9)), f"the run that moved to the CPU reports the steps {steps}")
    yield "moved to the CPU and back"


def fp16(toolkit: Toolkit) -> Iterator[str]:
    toolkit.need_card()
    half = toolkit.train("fp16", 3, *NO_DROPOUT, "-model_dtype", "fp16")
    gap = largest_gap(half, toolkit.train("fp32", 3, *NO_DROPOUT, "-model_dtype", "fp32"))
    yield require(gap < 0.01, f"within {gap:.1e} of fp32, at scale {half[-1]['loss_scale']}")


def quickstart(toolkit: Toolkit) -> Iterator[str]:
    script = Path(__file__).parents[2] / "quickstart"
    hidden = {} if toolkit.on_gpu else {"CUDA_VISIBLE_DEVICES": ""}
    log = toolkit.runner.run([script, toolkit.prefix], **hidden)
    toolkit.inspect_log(log, commands_on_gpu=2 if toolkit.on_gpu else 0)
    score = last_match(r"^Score: .*", log)
    yield require(float(last_match(r"([\d.]+)%", score)) >= 90, score)


def two_gpus(toolkit: Toolkit) -> Iterator[str]:
    if "NCCL" not in toolkit.run("onmt-train", "--version"):
        raise Skipped("this build has no NCCL")
    if not toolkit.on_gpu or cards.count_visible() < 2:
        raise Skipped("it needs two cards")
    flags = (*NO_DROPOUT, "-model_dtype", "fp32")
    one = toolkit.train("one", 20, *flags, "-accum_count", 2)
    for dtype, tolerance in (("fp32", 1e-3), ("bf16", 0.01)):
        summing = ("-world_size", 2, "-gradient_sum_dtype", dtype)
        gap = largest_gap(toolkit.train(f"two-{dtype}", 20, *flags, *summing), one)
        yield require(gap < tolerance, f"sums in {dtype}: losses within {gap:.1e} of one rank's")
