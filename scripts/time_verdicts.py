#!/usr/bin/env python3
"""Measures how soon kernelscope reaches a verdict, and prints Markdown tables.

Usage: scripts/time_verdicts.py BINARY, on Linux, with a release build. It needs a C
compiler, PoCL, and NumPy for the Python kernel.
"""

import ctypes
import json
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RUNS = 9
C, PYTHON = "examples/native/stencil.c", "examples/python/stencil.py"
OPENCL, WGSL = "examples/opencl/stencil-buffer.cl", "shaders/stencil/gpu-tiled.wgsl"
RACES = {
    "`cpu-bound` and `cpu-simd`": ["cpu-bound", "cpu-simd"],
    "`cpu-simd` and the C example": ["cpu-simd", C],
    "`cpu-simd` and the Python example": ["cpu-simd", PYTHON],
    "The README's four languages": [PYTHON, C, OPENCL, WGSL],
}
# The C example takes about 1.1 ms on this frame.
WIDTH, HEIGHT = 600, 300
SHORT_RACES, SHORT_RACE_SECONDS = 20, 0.5

# Calls the kernel as a program of its own would.
BARE_CALL = f"""
static float image[{HEIGHT}][{WIDTH}] = {{{{1}}}}, sum[{HEIGHT}][{WIDTH}];
void *arrays(int index) {{ return index ? (void *)sum : (void *)image; }}
void bare_call(void *from, void *to) {{
    ks_array in = {{.name = "image", .data = from, .row_stride = {WIDTH},
                   .shape = {{{HEIGHT}, {WIDTH}}}}}, out = in;
    out.name = "sum", out.data = to;
    ks_param radius = {{"radius", 1}};
    kernelscope_run(&(ks_job){{&in, &out, &radius, 1, 1, 1, 1}});
}}
"""


def bench(binary: Path, variants: list[str], *flags: str) -> None:
    command = [str(binary), "bench", "stencil", "--variants", ",".join(variants)]
    subprocess.run([*command, *flags], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def report(binary: Path, folder: Path, variants: list[str], *flags: str) -> Any:
    bench(binary, variants, *flags, "--json", str(folder / "result.json"))
    return json.loads((folder / "result.json").read_text())


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f}–{max(values):.2f})"


def commands(binary: Path) -> Iterator[str]:
    for name, variants in RACES.items():
        seconds = []
        for _ in range(RUNS):
            start = time.perf_counter()
            bench(binary, variants)
            seconds.append(time.perf_counter() - start)
        yield f"| {name}, start to end, s | {spread(seconds)} |"


def timed_share(binary: Path, folder: Path) -> str:
    """Of a whole command, whose race is given the usual budget in full."""
    shares = []
    for _ in range(RUNS):
        start = time.perf_counter()
        found = report(binary, folder, ["cpu-bound", "cpu-simd"], "--seconds=4")
        timed_ms = sum(
            sum(result["kernel_ms"]["samples"]) * result["calls_per_sample"]
            for result in found["results"]
        )
        shares.append(timed_ms / 1e3 / (time.perf_counter() - start))
    return f"| The share in timed calls, with `--seconds 4` | {spread(shares)} |"


def save_to_verdict(binary: Path, kernel: Path, comment: str) -> list[float]:
    """From each save to the first live round that gives that version a verdict."""
    variants = ["cpu-simd", str(kernel)]
    setup = {"experiment": "stencil", "variants": variants}
    pipe = subprocess.PIPE
    seconds: list[float] = []
    with subprocess.Popen([binary, "serve"], stdin=pipe, stdout=pipe) as server:
        assert server.stdin and server.stdout
        request = {"request": {"action": "live", "setup": setup}}
        server.stdin.write(json.dumps(request).encode() + b"\n")
        server.stdin.flush()
        judged, saved = None, None
        for answer in map(json.loads, server.stdout):
            if answer["event"] == "error":
                raise SystemExit(answer["message"])
            for result in answer.get("results", [])[1:]:
                verdict = (result.get("versus_baseline") or {}).get("verdict")
                if result["hash"] != judged and verdict in ("faster", "slower"):
                    seconds += [time.perf_counter() - saved] if saved else []
                    judged, saved = result["hash"], time.perf_counter()
                    kernel.write_text(f"{kernel.read_text()}{comment} {saved}\n")
            if len(seconds) == RUNS:
                break
    return seconds


def saves(binary: Path, folder: Path) -> Iterator[str]:
    for name, path, comment in [
        ("C", C, "//"),
        ("Python", PYTHON, "#"),
        ("WGSL", WGSL, "//"),
    ]:
        kernel = folder / Path(path).name
        kernel.write_text((ROOT / path).read_text())
        seconds = save_to_verdict(binary, kernel, comment)
        yield f"| From a save in {name} to its live verdict, s | {spread(seconds)} |"


def library(folder: Path, percent: int) -> str:
    """The C example, which does this share of its rows twice."""
    rows = "for (long turn = 0, y = 0; turn < height + height * percent / 100;"
    rows += " y = ++turn % height) {"
    source = (ROOT / C).read_text().replace("for (long y = 0; y < height; y++) {", rows)
    source = f"static volatile long percent = {percent};\n{source}{BARE_CALL}"
    path = str(folder / f"{percent}.so")
    compiler = ["cc", "-O3", "-shared", "-fPIC", f"-I{ROOT}/assets", "-xc", "-"]
    subprocess.run([*compiler, "-o", path], input=source.encode(), check=True)
    return path


def bare_loop(paths: list[str]) -> list[list[float]]:
    """Single calls in a random order, on the same arrays, with nothing in between."""
    kernels = [ctypes.CDLL(path) for path in paths]
    kernels[0].arrays.restype = ctypes.c_void_p
    arrays = [ctypes.c_void_p(kernels[0].arrays(index)) for index in (0, 1)]
    times: list[list[float]] = [[], []]
    end = time.perf_counter() + SHORT_RACE_SECONDS
    while time.perf_counter() < end:
        for index in random.sample([0, 1], 2):
            start = time.perf_counter()
            kernels[index].bare_call(*arrays)
            times[index].append(time.perf_counter() - start)
    return times


def interval(first: list[float], second: list[float]) -> tuple[float, float]:
    """The sign test's 99% interval of the median ratio."""
    ratios = sorted(b / a for a, b in zip(first, second))
    rank = max(0, int((len(ratios) - 2.576 * math.sqrt(len(ratios)) - 1) / 2))
    return ratios[rank], ratios[-1 - rank]


def short_races(binary: Path, folder: Path) -> Iterator[str]:
    """Both sides take turns, and get the same interval from their samples."""
    paths = [library(folder, percent) for percent in (0, 2)]
    flags = [f"--size={WIDTH}x{HEIGHT}", f"--seconds={SHORT_RACE_SECONDS}"]
    samples: dict[str, list[list[list[float]]]] = {"`bench`": [], "A bare loop": []}
    verdicts = 0
    for _ in range(SHORT_RACES):
        results = report(binary, folder, paths, *flags)["results"]
        verdicts += results[1]["versus_baseline"]["verdict"] == "slower"
        samples["`bench`"].append([each["kernel_ms"]["samples"] for each in results])
        samples["A bare loop"].append(bare_loop(paths))
    yield f"| | Rounds | Interval's width, % | 2% found, of {SHORT_RACES} |"
    yield "|---|--:|--:|--:|"
    for name, races in samples.items():
        intervals = [interval(*race) for race in races]
        rounds = statistics.median(len(race[0]) for race in races)
        widths = [100 * (high - low) for low, high in intervals]
        beyond_the_margin = sum(low > 1.01 for low, _ in intervals)
        found = verdicts if name == "`bench`" else beyond_the_margin
        yield f"| {name} | {rounds:.0f} | {spread(widths)} | {found} |"


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    binary = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"| `bench stencil` | Median of {RUNS} (range) |\n|---|--:|")
        print(*commands(binary), timed_share(binary, folder), sep="\n")
        print(*saves(binary, folder), "", sep="\n")
        print(*short_races(binary, folder), sep="\n")


if __name__ == "__main__":
    main()
