#!/usr/bin/env python3
"""Checks that time and memory grow no faster than the job, and that 8K works or names its limit.

Usage: scripts/scaling.py BINARY, on Linux, with a release build.
"""

import os
import subprocess
import sys
import tempfile
from typing import NamedTuple

SMALL, LARGE, LARGEST = (1280, 720), (4048, 2277), (7680, 4320)
SHADERS = {
    "stencil": "gpu-sliding",
    "interpolate": "gpu-gather-fma",
    "mask": "gpu-vec4",
    "motion": "gpu-cooperative",
    "match": "gpu-workgroup",
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    refusal: str


def run(binary: str, experiment: str, variant: str, size: tuple[int, int]) -> Cost:
    """The processor time and peak memory of one `run`, from making the frame to saving."""
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile("w+") as errors:
        flags = ["--variant", variant, "--size", "{}x{}".format(*size), "--out", out]
        child = subprocess.Popen([binary, "run", experiment, *flags], stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        errors.seek(0)
        refusal = (errors.read().strip() or f"status {status}") if status else ""
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, refusal)


def quickest(binary: str, experiment: str, variant: str, size: tuple[int, int]) -> Cost:
    """Of three runs, unless one fails. A single time is too noisy for a bound so near."""
    costs = [run(binary, experiment, variant, size) for _ in range(3)]
    return min(costs, key=lambda cost: (not cost.refusal, cost.seconds))


def work(experiment: str, size: tuple[int, int]) -> int:
    """Pixels; for motion, candidates, of which the blocks along an edge have fewer."""
    if experiment != "motion":
        return size[0] * size[1]
    across, down = (
        sum(min(at, 16) + 1 + min(side - 16 - at, 16) for at in range(0, side - 15, 16))
        for side in size
    )
    return across * down


def main(binary: str) -> bool:
    passed = True
    print("| Variant | The job grows | Time grows | Memory grows | 7680×4320 |")
    print("|---|--:|--:|--:|---|")
    for experiment, shader in SHADERS.items():
        growth = work(experiment, LARGE) / work(experiment, SMALL)
        for variant in ("cpu-threads", shader):
            small, large = (
                quickest(binary, experiment, variant, size) for size in (SMALL, LARGE)
            )
            largest = run(binary, experiment, variant, LARGEST)
            growths = large.seconds / small.seconds, large.megabytes / small.megabytes
            passed &= not small.refusal and not large.refusal and max(growths) <= growth
            passed &= not largest.refusal or "limit" in largest.refusal
            outcome = largest.refusal or f"works, in {largest.megabytes:.0f} MB"
            cells = [
                f"{experiment}/{variant}",
                *(f"{by:.1f}×" for by in (growth, *growths)),
            ]
            print("|", " | ".join([*cells, outcome]), "|", flush=True)
    return passed


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(0 if main(sys.argv[1]) else "Something grew too fast, or failed.")
