"""The programs under test, on the chosen device. They work in the current folder."""

import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_check import peers, workload
from gpu_check.outcomes import Skipped, require
from gpu_check.runner import Runner

Reports = list[dict[str, Any]]


@dataclass(frozen=True)
class Toolkit:
    prefix: Path
    device: str
    runner: Runner
    # Findings that fail the current check without cutting it short.
    faults: list[str] = field(default_factory=list)
    # Our speeds so far, by the name of the measurement, for the peers to be compared with.
    rates: dict[str, float] = field(default_factory=dict)

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    def need_card(self) -> None:
        if not self.on_gpu:
            raise Skipped("it needs a card")

    def helper(self, name: str) -> Path:
        return self.prefix / "libexec/onmt" / name

    def run(self, name: str, *flags: object) -> str:
        return self.runner.run([self.prefix / "bin" / name, *flags])

    def inspect_log(self, log: str, commands_on_gpu: int) -> None:
        """A result would mislead if it came from another device or other kernels than it seems."""
        if (count := log.count("Device: GPU")) != commands_on_gpu:
            self.faults.append(f"{count} commands used the GPU, and not {commands_on_gpu}")
        elif log.count("Kernels: ") < commands_on_gpu:
            self.faults.append("a command did not say which kernels it uses")
        self.faults.extend(re.findall(r".*replaced by its reference.*", log))

    def compute(self, name: str, *flags: object, device: str | None = None) -> str:
        """Runs onmt-train or onmt-translate, and returns its log."""
        device = device or self.device
        log = self.run(name, *flags, "-device", device)
        self.inspect_log(log, commands_on_gpu=int(device == "cuda"))
        return log

    def train(
        self,
        name: str,
        steps: int,
        *flags: object,
        every: int = 1,
        recipe: str = "base",
        device: str | None = None,
    ) -> Reports:
        """Trains in the folder `name`, or goes on there. Returns the reports of the whole run."""
        self.compute(
            "onmt-train",
            *("-config", workload.recipe(recipe), "-save_model", f"{name}/model"),
            *("-keep_checkpoint", 1, "-train_steps", steps, "-report_every", every, *flags),
            device=device,
        )
        lines = map(json.loads, Path(name, "model.metrics.jsonl").read_text().splitlines())
        return [line for line in lines if line["event"] == "train"]

    def ask_peer(self, module: str, *arguments: object) -> tuple[str, list[float]]:
        """Returns the title and the speeds that a module of `peers` gives."""
        command = [sys.executable, "-m", f"{peers.__name__}.{module}", self.device, *arguments]
        answer = json.loads(last_match(f"^{peers.MARK}(.*)", self.runner.run(command)))
        if "lacking" in answer:
            raise Skipped(answer["lacking"])
        return answer["title"], answer["rates"]


def last_match(pattern: str, output: str) -> str:
    matches: list[str] = re.findall(pattern, output, re.MULTILINE)
    require(bool(matches), f"the output has nothing like {pattern}")
    return matches[-1]


def seconds_of(reports: Reports) -> float:
    return float(sum(report["tgt_tokens"] / report["tgt_tokens_per_s"] for report in reports))


def rate_of(reports: Reports) -> float:
    """In target tokens a second."""
    return float(sum(report["tgt_tokens"] for report in reports)) / seconds_of(reports)
