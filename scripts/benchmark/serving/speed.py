"""Throughput and latency beside the command's and OpenNMT-py's server's, each on one thread."""

import asyncio
import subprocess
import time
from collections.abc import Sequence
from statistics import median, quantiles

from benchmark import runs, tables
from benchmark.serving import servers
from benchmark.serving.servers import Client, Server, send_singly

FLAGS = ("-threads", "1", "-precision", "int8")


def file_rate(model: str, lines: Sequence[str]) -> float:
    """Sentences a second, without the start of the program."""
    seconds = []
    for own in (lines[:1], lines):
        source = servers.FOLDER / "lines"
        source.write_text("".join(line + "\n" for line in own))
        command = [runs.PROGRAMS / "onmt-translate", "-model", model, *FLAGS, "-src", source]
        seconds.append(runs.run(command).seconds)
    return len(lines) / (seconds[1] - seconds[0])


def server_rate(server: Server, lines: Sequence[str]) -> float:
    start = time.perf_counter()
    asyncio.run(send_singly(server, lines, 32))
    return len(lines) / (time.perf_counter() - start)


def pipe_latency(model: str, lines: Sequence[str]) -> float:
    command = [str(runs.PROGRAMS / "onmt-translate"), "-model", model, *FLAGS]
    seconds = []
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=1, text=True
    ) as process:
        assert process.stdin and process.stdout
        for line in lines:
            start = time.perf_counter()
            process.stdin.write(line + "\n")
            process.stdout.readline()
            seconds.append(time.perf_counter() - start)
        process.communicate()
    return median(seconds)


async def beside_document(
    server: Server, document: Sequence[str], lines: Sequence[str]
) -> list[float]:
    """The seconds of short requests, with pauses between them, while the document runs."""
    long_client = Client(server)
    long_request = asyncio.create_task(long_client.translate(document))
    await asyncio.sleep(0.5)
    seconds: list[float] = []
    for line in lines:
        seconds += await send_singly(server, [line], 1)
        await asyncio.sleep(0.02)
    if long_request.done():
        raise RuntimeError(f"the document ended too soon: {str(long_request.result())[:200]}")
    long_request.cancel()
    long_client.close()
    await asyncio.sleep(0.5)
    return seconds


def compare(model: str, lines: Sequence[str], rounds: int) -> None:
    many, few = lines[:2000], lines[2000:2200]
    document = [" ".join(lines[first : first + 10]) for first in range(0, 10000, 10)]
    rows: list[tuple[float, ...]] = []
    with servers.ours("-model", model, *FLAGS) as ours, servers.opennmt_py(model) as peer:
        for _ in range(rounds):
            rates = file_rate(model, many), server_rate(ours, many), server_rate(peer, many[::4])
            idle = asyncio.run(send_singly(ours, few, 1))
            busy = asyncio.run(beside_document(ours, document, few))
            tails = (quantiles(each, n=20)[-1] for each in (idle, busy))
            rows.append((*rates, pipe_latency(model, few), median(idle), *tails))
    file, served, other, pipe, lone, idle_tail, busy_tail = zip(*rows, strict=True)
    tables.print_head("Measure", "onmt-serve", "Compared with", "Ratio")
    for name, own, baseline, scale in (
        ("Sentences a second with 32 clients, and on a file", served, file, 1),
        ("The same, and OpenNMT-py's server", served, other, 1),
        ("One client's median in ms, and a pipe's", lone, pipe, 1000),
        ("95th percentile in ms beside a document, and idle", busy_tail, idle_tail, 1000),
    ):
        figures = (f"{median(each) * scale:.1f}" for each in (own, baseline))
        tables.print_row(name, *figures, tables.ratios(own, baseline))
