"""Has llama.cpp's server translate, with parallel slots, continuous batching and cached prompts."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from socket import create_server
from typing import Any

from benchmark.language_models.common import FOLDER, MAX_LENGTH
from benchmark.language_models.engines import Settings, Translated, worker_counts
from benchmark.language_models.exports import Exports
from benchmark.language_models.prompts import Ids, Prompts, one_line

HOST = "127.0.0.1"
SLOT_TOKENS = 256
SEARCH = {"samplers": ["top_k"], "top_k": 1, "n_predict": MAX_LENGTH, "cache_prompt": True}


def log_path(worker: int) -> Path:
    return FOLDER / f"llama-server-{worker}.log"


def processor_features() -> str:
    """Those that the last server was built to use. conda-forge's uses no AVX, except in MKL."""
    found = re.search(r"system_info.*CPU : (.*)", log_path(0).read_text())
    return ", ".join(re.findall(r"(\w+) = 1", found[1])) if found else "unknown"


def complete(port: int, prompts: Ids) -> list[str]:
    """One request holds all the prompts, so a slot that ends takes the next at once."""
    connection = HTTPConnection(HOST, port)
    request = {"prompt": prompts, "response_fields": ["index", "content"], **SEARCH}
    connection.request("POST", "/completion", json.dumps(request))
    response = connection.getresponse()
    answers: Any = json.load(response)
    connection.close()
    if response.status != 200:
        sys.exit(f"error: llama-server answered {answers}")
    answers = answers if isinstance(answers, list) else [answers]
    return [one_line(each["content"]) for each in sorted(answers, key=lambda each: each["index"])]


def is_ready(port: int) -> bool:
    with closing(HTTPConnection(HOST, port)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except ConnectionError:
            return False


@contextmanager
def server(command: Sequence[object], threads: int, log: Path) -> Iterator[int]:
    """Gives its port, once it has loaded the model."""
    with create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    words = [*command, "--host", HOST, "--port", port, "--threads", threads]
    with log.open("wb") as messages:
        process = subprocess.Popen(
            [str(word) for word in words],
            stdout=messages,
            stderr=messages,
            env={**os.environ, "OMP_NUM_THREADS": str(threads)},
        )
    try:
        while not is_ready(port):
            if process.poll() is not None:
                sys.exit(f"error: llama-server ended with status {process.returncode}; see {log}")
            time.sleep(0.02)
        yield port
    finally:
        process.kill()
        process.wait()


@dataclass(frozen=True)
class Llama:
    exports: Exports
    quantization: str
    programs: Path

    def choices(self) -> dict[str, Sequence[object]]:
        return {
            "slots": (64, 32),
            "flash attention": ("on", "off"),
            "workers": worker_counts(self.exports.commands.threads),
        }

    def translate(self, lines: Sequence[str], settings: Settings) -> Translated:
        slots, workers = settings["slots"], min(settings["workers"], len(lines))
        command = [
            *(self.programs / "llama-server", "--model", self.exports.gguf(self.quantization)),
            *("--parallel", slots, "--ctx-size", slots * SLOT_TOKENS),
            *("--flash-attn", settings["flash attention"], "--cache-ram", 0),
            # With one cache for all slots, each token attends over all of it, which is far slower.
            *("--no-kv-unified", "--offline", "--no-webui"),
        ]
        threads = self.exports.commands.threads // workers
        prompts = Prompts(self.exports.huggingface(), self.exports.prompt())
        with ExitStack() as stack, ThreadPoolExecutor(workers) as pool:
            start = time.perf_counter()
            ports = [
                stack.enter_context(server(command, threads, log_path(worker)))
                for worker in range(workers)
            ]
            loaded = time.perf_counter()
            ids = prompts.encode(lines)
            parts = list(pool.map(complete, ports, (ids[at::workers] for at in range(workers))))
            seconds = time.perf_counter() - loaded
        answers = [parts[at % workers][at // workers] for at in range(len(lines))]
        return Translated(answers, seconds, loaded - start)
