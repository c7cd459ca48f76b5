"""A process that answers each line with a line."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence


class Pipe:
    def __init__(self, command: Sequence[object], environment: Mapping[str, str]) -> None:
        self.command = [str(word) for word in command]
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            bufsize=0,
            env={**os.environ, **environment},
        )
        assert self.process.stdin and self.process.stdout
        self.questions = self.process.stdin
        self.answers = os.fdopen(self.process.stdout.fileno(), "rb", closefd=False)

    def ask(self, line: str) -> str:
        try:
            self.questions.write(f"{line}\n".encode())
            answer = self.answers.readline()
        except BrokenPipeError:
            answer = b""
        if not answer:
            self.log.seek(0)
            sys.exit(f"error: {' '.join(self.command)} gave no answer:\n{self.log.read()}")
        return answer.decode().removesuffix("\n")

    def close(self) -> None:
        self.process.communicate()
        self.log.close()
