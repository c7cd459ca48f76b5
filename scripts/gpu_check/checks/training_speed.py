"""How fast `base` trains, with our kernels, with their references, and in plain PyTorch."""

from collections.abc import Iterator

from gpu_check.toolkit import Reports, Toolkit, rate_of, seconds_of

# For each batch size in tokens, the steps that warm up. Twice as many are timed after them.
STEPS = {"cuda": {4096: 60, 16384: 30}, "cpu": {128: 1, 512: 1}}
# The two kinds of kernels round differently, and draw different dropout masks.
LOSS_TOLERANCE = 0.05


def time_ours(toolkit: Toolkit, tokens: int, kernels: str) -> Reports:
    name, steps = f"training-{tokens}-{kernels}", STEPS[toolkit.device][tokens]
    # PyTorch gets the same type. With one worker, a fast card would wait for the text.
    dtype = "auto" if toolkit.on_gpu else "fp32"
    flags = ("-batch_size", tokens, "-kernels", kernels, "-model_dtype", dtype, "-num_workers", 4)
    timed = toolkit.train(name, 3 * steps, *flags, every=steps)[1:]
    toolkit.rates[name] = rate_of(timed)
    return timed


def ours(toolkit: Toolkit) -> Iterator[str]:
    for tokens in STEPS[toolkit.device]:
        auto = time_ours(toolkit, tokens, "auto")
        waiting = sum(report["data_wait_s"] for report in auto) / seconds_of(auto)
        yield (
            f"{tokens:,} tokens: {rate_of(auto):,.0f} target tokens/s, "
            f"waiting for data {waiting:.0%} of the time"
        )
        reference = time_ours(toolkit, tokens, "reference")
        found, expected = auto[-1]["xent"], reference[-1]["xent"]
        yield (
            f"  {rate_of(auto) / rate_of(reference):.2f} times the {rate_of(reference):,.0f} "
            f"of -kernels reference, with a loss of {found:.3f} against {expected:.3f}"
        )
        if not abs(found - expected) < LOSS_TOLERANCE * expected:
            toolkit.faults.append(f"at {tokens:,} tokens, the losses are too far apart")
        if skipped := auto[-1]["skipped_steps"]:
            toolkit.faults.append(f"at {tokens:,} tokens, {skipped} steps were not finite")


def beside_pytorch(toolkit: Toolkit, form: str) -> Iterator[str]:
    steps = STEPS[toolkit.device]
    sizes = (f"{tokens}:{count}" for tokens, count in steps.items())
    title, rates = toolkit.ask_peer("plain_pytorch", form, *sizes)
    for tokens, theirs in zip(steps, rates, strict=True):
        yield f"{tokens:,} tokens: {theirs:,.0f} target tokens/s in {title}"
        name = f"training-{tokens}-auto"
        if name not in toolkit.rates:
            time_ours(toolkit, tokens, "auto")
        yield f"  onmt-train is {toolkit.rates[name] / theirs:.2f} times as fast"
