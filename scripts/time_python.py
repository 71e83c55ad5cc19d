"""Sets the Python package beside timeit and pytest-benchmark, and prints Markdown.

Usage: time_python.py [TRIALS]. The package and pytest-benchmark must be installed.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import kernelscope as ks
import numpy as np

SECONDS = 1.0
# What the engine too takes for no difference.
MARGIN = 1.01
STEPS = 100
PHOTO = np.random.default_rng(0).random((80, 100), np.float32)
BENCHMARKS = """
import pytest
from time_python import PHOTO, kernel

@pytest.mark.parametrize("steps", {steps})
def test(benchmark, steps):
    benchmark(kernel(steps), PHOTO)
"""


def kernel(steps: int) -> Callable[[Any], Any]:
    """About a millisecond at `STEPS`, and in proportion."""

    def run(photo: Any) -> Any:
        for _ in range(steps):
            result = np.exp(photo)
        return result

    return run


def order(old: float, new: float) -> str:
    return (
        "slower" if new > MARGIN * old else "faster" if old > MARGIN * new else "same"
    )


def by_kernelscope(steps: int) -> str:
    variants = {"old": kernel(STEPS), "new": kernel(steps)}
    race = ks.race(variants, {"photo": PHOTO}, seconds=SECONDS, vary=False)
    return race["new"].verdict or "not ranked"


def timeit_seconds(steps: int, summary: Callable[[list[float]], float]) -> float:
    """`repeat`, as its manual advises, for half of the budget."""
    function = kernel(steps)
    timer = timeit.Timer(lambda: function(PHOTO))
    calls = int(SECONDS / 2 / 5 / (timer.timeit(10) / 10))
    return summary(timer.repeat(5, calls)) / calls


def by_timeit(steps: int) -> str:
    return order(*(timeit_seconds(each, min) for each in (STEPS, steps)))


def by_pytest_benchmark(steps: int) -> str:
    """By the least time, which is what it sorts by."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test.py").write_text(BENCHMARKS.format(steps=[STEPS, steps]))
        flags = [f"--benchmark-max-time={SECONDS / 2}", "--benchmark-json=result.json"]
        path = os.pathsep.join([str(Path(__file__).resolve().parent), *sys.path])
        subprocess.run(
            [sys.executable, "-B", "-m", "pytest", "test.py", *flags],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            check=True,
        )
        found = json.loads(Path(folder, "result.json").read_text())["benchmarks"]
    return order(*(each["stats"]["min"] for each in found))


@contextlib.contextmanager
def load(processes: int) -> Iterator[None]:
    """Each works and rests for random spells, as a build beside the race does."""
    code = (
        "import random, time\nwhile True:\n"
        "    end = time.time() + random.random()\n"
        "    while time.time() < end: bytes(1 << 22).count(1)\n"
        "    time.sleep(random.random() / 2)"
    )
    busy = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(processes)]
    try:
        yield
    finally:
        for process in busy:
            process.kill()
            process.wait()


def import_seconds() -> float:
    code = (
        "import numpy, time; start = time.perf_counter(); import kernelscope;"
        " kernelscope.race; print(time.perf_counter() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-c", code]))


def main() -> None:
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    waits, ratios = [], []
    for _ in range(3):
        start = time.perf_counter()
        race = ks.race([kernel(STEPS), kernel(2 * STEPS)], {"photo": PHOTO})
        waits.append(time.perf_counter() - start)
        own = race["run"].kernel_ms or 0
        ratios.append(own / 1e3 / timeit_seconds(STEPS, statistics.median))
    print("| | Median of three |\n|---|--:|")
    importing = statistics.median(import_seconds() for _ in range(3))
    print(f"| Importing, beyond NumPy | {importing:.2f} s |")
    print(
        f"| A race of two functions, with its check | {statistics.median(waits):.1f} s |"
    )
    print(
        f"| Its {own:.1f} ms over timeit's time | {statistics.median(ratios):.3f} |\n"
    )
    tools = [by_kernelscope, by_timeit, by_pytest_benchmark]
    print(
        f"| Of {trials} trials | kernelscope | timeit | pytest-benchmark |\n|---|--:|--:|--:|"
    )
    for machine, processes in (("Idle", 0), ("Loaded", os.cpu_count() or 1)):
        for question, steps, counted in (
            ("finds 3% more work", STEPS + 3, {"slower"}),
            ("reports a difference that is not there", STEPS, {"slower", "faster"}),
        ):
            with load(processes):
                found = [
                    [tool(steps) in counted for tool in tools] for _ in range(trials)
                ]
            counts = " | ".join(str(sum(column)) for column in zip(*found))
            print(f"| {machine}: {question} | {counts} |", flush=True)


if __name__ == "__main__":
    main()
