"""Starts our server or OpenNMT-py's, and is a client that costs little time of its own."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark import runs

FOLDER = Path("run/bench/serving")
LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/"

    def mebibytes(self, field: str) -> int:
        """`field` is VmRSS, or VmHWM for the peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(field + ":")[1].split()[0]) // 1024


@contextmanager
def started(command: Sequence[object], log_name: str) -> Iterator[Server]:
    FOLDER.mkdir(parents=True, exist_ok=True)
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    words = [*map(str, command), "--ip", LOOPBACK, "--port", str(port)]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    with (FOLDER / log_name).open("wb") as log:
        process = subprocess.Popen(words, stdout=log, stderr=log, env=environment)
    try:
        while True:
            if process.poll() is not None:
                sys.exit(f"error: the server has ended; see {FOLDER / log_name}")
            with socket.socket() as probe:
                if probe.connect_ex((LOOPBACK, port)) == 0:
                    break
            time.sleep(0.1)
        yield Server(process, port)
    finally:
        process.terminate()
        process.wait()


@contextmanager
def ours(*flags: object) -> Iterator[Server]:
    with started([runs.PROGRAMS / "onmt-serve", *flags], "ours.log") as server:
        yield server


@contextmanager
def opennmt_py(model: str) -> Iterator[Server]:
    """With the model exported to CTranslate2, in int8 and with a beam of 5."""
    export = FOLDER / "export"
    if not export.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        release = [runs.PROGRAMS / "onmt-model", "release", "-model", model, "-output", export]
        runs.run([*release, "-format", "ctranslate2", "-quantization", "int8"])
    entry = {
        "id": 0,
        "model": "model.bin",  # It must exist, and is not read.
        "ct2_model": ".",
        "load": True,
        "opt": {"beam_size": 5},
        "tokenizer": {"type": "sentencepiece", "model": next(export.glob("*.model")).name},
    }
    configuration = FOLDER / "conf.json"
    configuration.write_text(json.dumps({"models_root": str(export), "models": [entry]}))
    command = [sys.executable, "-m", "onmt.bin.server", "--model_config", configuration]
    with started(command, "opennmt-py.log") as server:
        yield server


def request_bytes(texts: Sequence[str]) -> bytes:
    """For OpenNMT-py's route, which both servers have."""
    body = json.dumps([{"id": 0, "src": text} for text in texts]).encode()
    head = "POST /translator/translate HTTP/1.1\r\nHost: localhost\r\n"
    return (
        f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        + body
    )


class Client:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def translate(self, texts: Sequence[str]) -> tuple[int, Any]:
        """The status and the JSON."""
        if self.streams is None:
            self.streams = await asyncio.open_connection(LOOPBACK, self.server.port)
        reader, writer = self.streams
        writer.write(request_bytes(texts))
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        if b"connection: close" in head:
            self.close()
        return int(head.split()[1]), json.loads(body)

    def close(self) -> None:
        if self.streams is not None:
            self.streams[1].close()
        self.streams = None


async def send_singly(server: Server, lines: Sequence[str], clients: int) -> list[float]:
    """Each client sends its next line when it has its last answer. Returns each line's seconds."""
    waiting = iter(lines)
    seconds: list[float] = []

    async def work() -> None:
        client = Client(server)
        for line in waiting:
            start = time.perf_counter()
            status, reply = await client.translate([line])
            if status != 200 or not isinstance(reply, list):
                sys.exit(f"error: the server said {status} {reply}")
            seconds.append(time.perf_counter() - start)
        client.close()

    await asyncio.gather(*(work() for _ in range(clients)))
    return seconds
