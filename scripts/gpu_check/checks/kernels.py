"""The checks of single kernels and operations."""

import os
import re
import shutil
from collections.abc import Iterator

from gpu_check.outcomes import Skipped, require
from gpu_check.toolkit import Toolkit, last_match

TESTS_PASSED = r"^(?:All tests passed|test cases:).*"
SANITIZER_FLAGS = {
    # Failed calls to CUDA are not errors in memory, and LibTorch makes some on purpose.
    "memcheck": ("--report-api-errors", "no", "--error-exitcode", 1),
    # It must watch all kernels: with --kernel-name, it crashes in those of cuBLAS for Hopper.
    "racecheck": (),
}


def run_tests(toolkit: Toolkit, tag: str) -> str:
    return toolkit.runner.run(
        [toolkit.helper("neural_tests"), tag], ONMT_TEST_DEVICE=toolkit.device
    )


def start_up(toolkit: Toolkit) -> Iterator[str]:
    toolkit.need_card()
    yield last_match(TESTS_PASSED, run_tests(toolkit, "[start-up]"))


def ops(toolkit: Toolkit) -> Iterator[str]:
    yield last_match(TESTS_PASSED, run_tests(toolkit, "[device]"))


def profile(toolkit: Toolkit) -> Iterator[str]:
    toolkit.need_card()
    output = run_tests(toolkit, "[profile]")
    of_catch2 = rf"{TESTS_PASSED}|^(?:Filters:|Randomness seeded|assertions:|=====).*"
    of_log = r"^\[\d{4}-.*\n"
    table = re.sub(f"{of_catch2}|{of_log}", "", output, flags=re.MULTILINE).strip("\n")
    require(bool(table), "the profile is empty")
    yield table


def speed(toolkit: Toolkit) -> Iterator[str]:
    toolkit.need_card()
    table = toolkit.runner.run([toolkit.helper("kernel-speed")]).strip("\n")
    require(bool(table), "kernel-speed printed nothing")
    yield table


def find_sanitizer() -> str:
    toolkit_folder = f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"
    for path in (None, toolkit_folder):
        if found := shutil.which("compute-sanitizer", path=path):
            return found
    raise Skipped(f"compute-sanitizer is neither on PATH nor in {toolkit_folder}")


def sanitize(toolkit: Toolkit, tool: str) -> Iterator[str]:
    toolkit.need_card()
    flags = ("--tool", tool, "--print-limit", 1000, *SANITIZER_FLAGS[tool])
    finished = toolkit.runner.attempt(
        [find_sanitizer(), *flags, toolkit.helper("neural_tests"), "[kernels]"],
        ONMT_TEST_DEVICE="cuda",
        # An access past a tensor's end would otherwise land unseen in LibTorch's cache.
        PYTORCH_NO_CUDA_MEMORY_CACHING="1",
    )
    if "Device not supported" in finished.output:
        raise Skipped("compute-sanitizer does not support this device")
    output = finished.checked_output()
    yield last_match(TESTS_PASSED, output)
    # The count of hazards includes warnings.
    summary = last_match(r"(?:ERROR|RACECHECK) SUMMARY: .*", output)
    # cuBLAS's own kernels, whose names start with nvjet, show hazards that are not ours to mend.
    of_cublas = len(re.findall(r"Race reported between \w+ access at nvjet", output))
    yield require(f"SUMMARY: {of_cublas} " in summary, f"{summary}; {of_cublas} in cuBLAS")
