"""Overloads the server with good and bad clients, and checks each answer against the command's."""

import asyncio
import contextlib
import random
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Sequence

from benchmark import runs
from benchmark.serving import servers, speed
from benchmark.serving.servers import LOOPBACK, Client, Server, request_bytes

LIMIT_MIB = 400
MALFORMED = (
    b"\x00\xff garbage\r\n\r\n",
    b"POST /translate HTTP/1.1\r\nContent-Length: 5\r\n\r\n{[[[[",
    b"POST /translate HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n",
    b"POST /translate HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
)


class Soak:
    def __init__(self, server: Server, expected: dict[str, str]) -> None:
        self.server = server
        self.expected = expected
        self.lines = list(expected)
        self.counts: Counter[str] = Counter()
        self.idle: list[Client] = []

    async def ask(self) -> None:
        client = self.idle.pop(0) if self.idle else Client(self.server)
        line = random.choice(self.lines)
        try:
            status, reply = await client.translate([line])
        except (OSError, asyncio.IncompleteReadError):
            self.counts["lost"] += 1
            return
        if status != 200:
            self.counts[f"status {status}"] += 1
        else:
            self.counts["equal" if reply[0][0]["tgt"] == self.expected[line] else "different"] += 1
        # The server would close a connection that lay idle for long.
        if len(self.idle) < 16:
            self.idle.append(client)
        else:
            client.close()

    async def misbehave(self) -> None:
        kind = random.choice(["slow", "vanishing", "malformed"])
        self.counts[kind + " clients"] += 1
        request = request_bytes(random.sample(self.lines, 200 if kind == "vanishing" else 1))
        with contextlib.suppress(OSError):
            _, writer = await asyncio.open_connection(LOOPBACK, self.server.port)
            if kind == "slow":
                for first in range(0, len(request), 20):
                    writer.write(request[first : first + 20])
                    await asyncio.sleep(0.5)
            else:
                writer.write(request if kind == "vanishing" else random.choice(MALFORMED))
                await asyncio.sleep(0.05)
            writer.close()

    async def run(self, rate: float, seconds: int) -> list[int]:
        """Returns the resident MiB at the end of each tenth."""
        start = time.monotonic()
        sent = 0
        memory: list[int] = []
        async with asyncio.TaskGroup() as tasks:
            while len(memory) < 10:
                await asyncio.sleep(0.002)
                elapsed = time.monotonic() - start
                for _ in range(min(int(elapsed * rate) - sent, 64)):
                    sent += 1
                    tasks.create_task(self.misbehave() if sent % 400 == 0 else self.ask())
                if elapsed > (len(memory) + 1) * seconds / 10:
                    memory.append(self.server.mebibytes("VmRSS"))
                    if len(memory) in (3, 6):
                        (servers.FOLDER / "model").touch()
                        self.server.process.send_signal(signal.SIGHUP)
        self.counts["sent a second"] = sent // seconds
        return memory


def run(model: str, all_lines: Sequence[str], seconds: int) -> None:
    lines = all_lines[:1000]
    servers.FOLDER.mkdir(parents=True, exist_ok=True)
    copy, source = servers.FOLDER / "model", servers.FOLDER / "lines"
    shutil.copyfile(model, copy)
    source.write_text("".join(line + "\n" for line in lines))
    flags = ["-model", copy, "-threads", "1"]
    command = [runs.PROGRAMS / "onmt-translate", *flags, "-protect", "-split_sentences"]
    outputs = runs.run([*command, "-src", source]).stdout.split("\n")[:-1]
    with servers.ours(*flags, "-memory_limit", f"{LIMIT_MIB}MiB") as server:
        capacity = speed.server_rate(server, lines)
        soak = Soak(server, dict(zip(lines, outputs, strict=True)))
        memory = asyncio.run(soak.run(3 * capacity, seconds))
        peak = server.mebibytes("VmHWM")
    loads = (servers.FOLDER / "ours.log").read_text().count("Loaded ")
    print(f"Capacity: {capacity:.0f} sentences a second. The model was loaded {loads} times.")
    print(dict(soak.counts))
    print(f"Resident MiB by tenths: {memory}. The peak was {peak} of {LIMIT_MIB}.")
    if soak.counts["lost"] or soak.counts["different"] or peak > LIMIT_MIB:
        sys.exit("error: an answer was lost or wrong, or the limit was passed")
