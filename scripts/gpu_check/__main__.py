"""The command line of scripts/gpu-check."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import torch

from gpu_check import workload
from gpu_check.checks import CheckFailed, Checks, run

NAMES = ["ops", "recovery", "resume", "fp16", "quickstart", "two_gpus", "speed"]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/gpu-check", description="Runs all that needs a GPU. Use an idle card."
    )
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES, help="default: all")
    parser.add_argument(
        "--device",
        choices=["cuda", "cpu"],
        default="cuda",
        help="cpu tries out the checks themselves, with fewer steps",
    )
    parser.add_argument("--log", type=Path, default=Path("gpu-check.log"), help="for all output")
    parser.add_argument("--prefix", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        sys.exit("error: PyTorch finds no GPU; --device cpu tries out the checks without one")
    log, prefix = arguments.log.resolve(), arguments.prefix.resolve()
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        checks = Checks(prefix, arguments.device, workload.make_pairs(20000))
        workload.write_text(checks.pairs, workload.make_pairs(4))
        try:
            print(run([prefix / "bin/onmt-train", "--version"]), end="")
        except CheckFailed as failure:
            sys.exit(
                f"error: onmt-train does not start with PyTorch {torch.__version__}: {failure}"
            )
        card = torch.cuda.get_device_name() if checks.on_gpu else "the CPU"
        print(f"On {card}, beside PyTorch {torch.__version__}", flush=True)
        for name in arguments.only:
            start = time.monotonic()
            try:
                finding = getattr(checks, name)()
            except CheckFailed as failure:
                finding = f"FAILED: {failure}"
                failed.append(name)
            print(f"{name:<11}{time.monotonic() - start:4.0f} s  {finding}", flush=True)
            shutil.copy("log", log)
            for checkpoint in Path().glob("*/*.safetensors"):
                checkpoint.unlink()
    if failed:
        sys.exit(f"error: {', '.join(failed)} failed; see {log}")


main()
