"""Each check returns what it measured, or raises CheckFailed. All work in the current folder."""

import json
import os
import re
import subprocess
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from gpu_check import plain_pytorch, workload

GIB = 1 << 30
NO_DROPOUT = ("-dropout", 0, "-attention_dropout", 0)
SECONDS_PER_COMMAND = 240


class CheckFailed(Exception):
    pass


def require(holds: bool, finding: str) -> str:
    if not holds:
        raise CheckFailed(finding)
    return finding


def run(command: Sequence[object], **environment: str) -> str:
    """Returns stdout. All output is also appended to the file `log`."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=SECONDS_PER_COMMAND,
        )
    except subprocess.TimeoutExpired as error:
        raise CheckFailed(str(error)) from error
    with Path("log").open("a") as log:
        print("$", *words, f"\n{done.stderr}{done.stdout}", file=log)
    require(done.returncode == 0, f"exit {done.returncode}\n{(done.stderr + done.stdout)[-3000:]}")
    return done.stdout


def bytes_used_on_cards() -> int:
    """Asking PyTorch would take a context, which a card in exclusive mode has only one of."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query).split())) << 20


def largest_gap(found: list[dict[str, Any]], expected: list[dict[str, Any]]) -> float:
    return max(abs(float(a["xent"] - b["xent"])) for a, b in zip(found, expected, strict=True))


@dataclass(frozen=True)
class Checks:
    prefix: Path
    device: str
    pairs: list[workload.Pair]

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    def train(self, name: str, steps: int, *flags: object, every: int = 1) -> list[dict[str, Any]]:
        """Trains base, or goes on with it, and returns the reports of the whole run."""
        options = {
            "-config": workload.RECIPE,
            "-save_model": f"{name}/model",
            "-keep_checkpoint": 1,
        }
        options |= {"-train_steps": steps, "-report_every": every}
        if "-device" not in flags:
            options["-device"] = self.device
        words = [word for option in options.items() for word in option]
        run([self.prefix / "bin/onmt-train", *words, *flags])
        lines = map(json.loads, Path(name, "model.metrics.jsonl").read_text().splitlines())
        return [line for line in lines if line["event"] == "train"]

    def ops(self) -> str:
        tests = self.prefix / "libexec/onmt/neural_tests"
        return run([tests, "[device]"], ONMT_TEST_DEVICE=self.device).strip().splitlines()[-1]

    def recovery(self) -> str:
        flags = (*NO_DROPOUT, "-batch_size", 32768 if self.on_gpu else 4096)
        whole = self.train("whole", 2, *flags)
        finished = threading.Event()
        used = [0]

        def watch_card() -> None:
            """The driver's count, which includes the context that onmt-train only estimates."""
            while not finished.wait(0.02):
                used.append(bytes_used_on_cards() - idle)

        if self.on_gpu:
            idle = bytes_used_on_cards()
            threading.Thread(target=watch_card, daemon=True).start()
        try:
            cut = self.train("cut", 2, *flags, "-memory_limit", "2GiB")
        finally:
            finished.set()
        peak, gap = max(used) or cut[-1]["peak_memory_bytes"], largest_gap(cut, whole)
        return require(
            cut[-1]["pieces"] > 1
            and cut[-1]["skipped_pairs"] == 0
            and peak <= 2 * GIB
            and gap < 0.01,
            f"{cut[-1]['pieces']} pieces, {sum(report['retries'] for report in cut)} retries, "
            f"peak {peak / GIB:.2f} GiB ({cut[-1]['peak_memory_bytes'] / GIB:.2f} by its own "
            f"count), losses within {gap:.1e}",
        )

    def resume(self) -> str:
        small = ("-batch_size", 512)
        unbroken = self.train("unbroken", 6, *small)
        fresh = self.train("resumed", 3, *small)
        resumed = self.train("resumed", 6, *small)
        growth = resumed[-1]["peak_memory_bytes"] / fresh[-1]["peak_memory_bytes"]
        gap = largest_gap(resumed, unbroken)
        self.train("resumed", 7, *small, "-device", "cpu")
        self.train("resumed", 8, *small)
        return require(
            gap < 0.01 and growth < 1.05,
            f"losses within {gap:.1e}, {growth:.2f} times the memory; moved to the CPU and back",
        )

    def fp16(self) -> str:
        if not self.on_gpu:
            return "not run: it needs a GPU"
        half = self.train("fp16", 3, *NO_DROPOUT, "-model_dtype", "fp16")
        gap = largest_gap(half, self.train("fp32", 3, *NO_DROPOUT, "-model_dtype", "fp32"))
        return require(gap < 0.01, f"within {gap:.1e} of fp32, at scale {half[-1]['loss_scale']}")

    def quickstart(self) -> str:
        script = Path(__file__).parent.parent / "quickstart"
        hidden = {} if self.on_gpu else {"CUDA_VISIBLE_DEVICES": ""}
        earlier = len(Path("log").read_text())
        score = run([script, self.prefix], **hidden).strip().splitlines()[-1]
        on_card = Path("log").read_text()[earlier:].count("Device: GPU")
        require(on_card == (2 if self.on_gpu else 0), f"{on_card} of its commands used the GPU")
        return require(int(re.findall(r"\d+", score)[0]) >= 270, score)

    def speed(self) -> str:
        steps = 100 if self.on_gpu else 1
        timed = self.train("speed", 3 * steps, every=steps)[1:]
        seconds = sum(report["tgt_tokens"] / report["tgt_tokens_per_s"] for report in timed)
        ours = sum(report["tgt_tokens"] for report in timed) / seconds
        batches = workload.make_batches(self.pairs)
        theirs = plain_pytorch.tokens_per_second(batches, self.device, steps, 2 * steps)
        return f"{ours:,.0f} target tokens/s, {ours / theirs:.2f} times PyTorch's {theirs:,.0f}"

    def two_gpus(self) -> str:
        if "NCCL" not in run([self.prefix / "bin/onmt-train", "--version"]):
            return "not run: this build has no NCCL"
        if not self.on_gpu or torch.cuda.device_count() < 2:
            return "not run: it needs two GPUs"
        flags = (*NO_DROPOUT, "-model_dtype", "fp32")
        two = self.train("two", 20, *flags, "-world_size", 2)
        gap = largest_gap(two, self.train("one", 20, *flags, "-accum_count", 2))
        return require(gap < 1e-3, f"losses within {gap:.1e} of one rank's")
