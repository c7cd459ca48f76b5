"""What the driver says of the cards. Asking PyTorch would take a context, which a card in
exclusive mode has only one of."""

import os
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

Result = TypeVar("Result")


def query(fields: str) -> list[str]:
    """A line for each card."""
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    return subprocess.check_output(command, text=True, timeout=20).strip().splitlines()


def describe() -> list[str]:
    """Empty without a working driver."""
    try:
        cards = [line.rsplit(", ", 2) for line in query("name,memory.total,driver_version")]
    except (OSError, subprocess.SubprocessError):
        return []
    return [f"{name} with {memory} MiB and driver {driver}" for name, memory, driver in cards]


def count_visible() -> int:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    present = len(query("name"))
    return present if listed is None else min(present, len(listed.split(",")))


def bytes_used() -> int:
    """Cards that do not tell count as empty."""
    return sum(int(line) for line in query("memory.used") if line.strip().isdigit()) << 20


def with_peak_bytes(work: Callable[[], Result]) -> tuple[Result, int]:
    """Also returns by how much the memory in use on all cards rose while `work` ran."""
    idle, finished = bytes_used(), Event()

    def watch() -> int:
        peak = idle
        while not finished.wait(0.02):
            peak = max(peak, bytes_used())
        return peak - idle

    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch)
        try:
            result = work()
        finally:
            finished.set()
        return result, watcher.result()
