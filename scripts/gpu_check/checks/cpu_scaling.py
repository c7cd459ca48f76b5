"""How training on the CPU scales over this machine's cores."""

import os
from collections.abc import Iterator

from gpu_check.toolkit import Toolkit, rate_of


def thread_counts(cores: int) -> list[int]:
    """The powers of two, and all cores."""
    return sorted({1 << power for power in range(cores.bit_length())} | {cores})


def measure(toolkit: Toolkit) -> Iterator[str]:
    alone = 0.0
    for threads in thread_counts(len(os.sched_getaffinity(0))):
        # More threads get more steps, so that no run is too short to time.
        steps = 1 + max(2, min(threads, 16) // 2)
        flags = ("-threads", threads, "-batch_size", 4096 if toolkit.on_gpu else 1024)
        reports = toolkit.train(f"threads-{threads}", steps, *flags, recipe="small", device="cpu")
        rate = rate_of(reports[1:])
        alone = alone or rate
        yield f"-threads {threads}: {rate:,.0f} target tokens/s, {rate / alone:.2f} times one's"
