"""Runs commands until a deadline, and keeps all their output."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_check.outcomes import Failed, OutOfTime

# Between SIGTERM, on which Catch2 names the test that hangs, and SIGKILL.
GRACE_SECONDS = 2
QUOTED_LINES = 12


@dataclass(frozen=True)
class Finished:
    program: str
    status: int  # The exit code, or minus the signal that killed it.
    output: str  # Both stdout and stderr.

    def checked_output(self) -> str:
        if self.status != 0:
            last_lines = "\n".join(self.output.strip().splitlines()[-QUOTED_LINES:])
            raise Failed(f"{self.program} ended with status {self.status}\n{last_lines}")
        return self.output


def end_group(process: subprocess.Popen[bytes]) -> None:
    """Ends what the process started too, since that could go on holding the card."""
    for stop in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, stop)
            process.wait(GRACE_SECONDS)


@dataclass
class Runner:
    log: Path
    deadline: float  # By time.monotonic().

    def record(self, text: str) -> None:
        with self.log.open("a", encoding="utf-8") as log:
            print(text, file=log)

    def report(self, text: str) -> None:
        self.record(text)
        print(text, flush=True)

    def attempt(self, command: Sequence[object], **environment: str) -> Finished:
        """The command writes straight to the log, so its output outlives any timeout or kill."""
        words = [str(word) for word in command]
        program = Path(words[0]).name
        seconds = self.deadline - time.monotonic() - GRACE_SECONDS
        if seconds <= 0:
            raise OutOfTime(f"no time was left for {program}")
        settings = [f"{name}={value}" for name, value in environment.items()]
        self.record(f"$ {shlex.join(settings + words)}")
        with self.log.open("a+b") as log:
            start = log.tell()
            process = subprocess.Popen(
                words,
                env={**os.environ, **environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                raise OutOfTime(f"{program} was stopped after {seconds:.0f} s") from None
            finally:
                if process.returncode is None:
                    end_group(process)
            log.seek(start)
            return Finished(program, process.returncode, log.read().decode(errors="replace"))

    def run(self, command: Sequence[object], **environment: str) -> str:
        return self.attempt(command, **environment).checked_output()
