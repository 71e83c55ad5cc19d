"""Holds `explain` to kernels whose limits are known, and prints a Markdown table.

Usage: python3 scripts/calibrate_explain.py BINARY [RUNS] [PART_OF_A_NAME]
It fails unless each limit is named in nine runs of ten, and a wrong one in none.
"""

import json
import os
import subprocess
import sys
import time
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

PLANTED = Path(__file__).resolve().parent.parent / "tests/fixtures/limits"
MOST_SECONDS = 20
BUILT_IN = [
    ("branches", "mask --variant cpu-branchy --set coherence=0"),
    ("arithmetic", "stencil --variant cpu-indexed"),
    ("memory", "stencil --variant cpu-threads"),
]
# A launch shows on a small frame, and a walk down columns on one whose rows collide in the cache.
SIZES = {"launch-c": "640x360", "memory-by-columns": "2048x2048"}


def cases() -> Iterator[tuple[str, str, list[str]]]:
    """Each with its name, its limit and its arguments."""
    for limit, line in BUILT_IN:
        yield line.replace(" --variant ", "/"), limit, line.split()
    for name in tomllib.loads((PLANTED / "experiment.toml").read_text())["variants"]:
        size = ["--size", SIZES[name]] if name in SIZES else []
        flags = ["--source", "scene:noise", "--allow-native", *size]
        yield name, name.split("-")[0], [str(PLANTED), "--variant", name, *flags]


def main(binary: str, runs: str = "10", only: str = "") -> bool:
    print("| Kernel | Its limit | Named | Unclear | Wrong | Longest, s |")
    print("|---|---|--:|--:|--:|--:|")
    # Unbound, PoCL's threads often wake on one core, and that drowns the planted limit.
    os.environ.setdefault("POCL_AFFINITY", "1")
    holds = True
    for name, limit, arguments in cases():
        if only not in name:
            continue
        answers: Counter[str] = Counter()
        longest = 0.0
        for _ in range(int(runs)):
            start = time.monotonic()
            command = [binary, "explain", *arguments, "--json"]
            found = json.loads(subprocess.check_output(command))
            longest = max(longest, time.monotonic() - start)
            answers[found["limit_here"]] += 1
            if found["limit_here"] != limit:
                outcomes = {own["trial"]: own["outcome"] for own in found["evidence"]}
                print(f"{name}: {found['sentence']} {outcomes}", file=sys.stderr)
        named, unclear = answers[limit], answers["unclear"]
        wrong = int(runs) - named - unclear
        figures = f"{named} | {unclear} | {wrong} | {longest:.1f}"
        print(f"| `{name}` | {limit} | {figures} |", flush=True)
        holds &= named >= 0.9 * int(runs) and wrong == 0 and longest <= MOST_SECONDS
    return holds


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
