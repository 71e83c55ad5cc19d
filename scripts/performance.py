"""Writes docs/performance.md from the files in docs/results."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parent.parent / "docs"
RESULTS = DOCS / "results"
Json = dict[str, Any]

INTRODUCTION = """\
# Performance

`python3 scripts/performance.py` writes this page from the files in `results/`. A speed-up is over
the first row of its race, with its 99% interval, and [method.md](method.md) says how it is measured.
Times drift from run to run; the ratios are what to rely on.
"""

# The heading, the files' prefix, and what repeats them.
SECTIONS = [
    (
        "CPU variants",
        "cpu-",
        "scripts/measure target/release/kernelscope docs/results cpu",
    ),
    (
        "Against OpenCV, Halide and C",
        "peers-",
        "scripts/race-peers target/release/kernelscope docs/results",
    ),
    (
        "GPU variants",
        "gpu-",
        "scripts/measure target/release/kernelscope docs/results gpu",
    ),
]


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def setting(race: Json) -> str:
    flags = [
        word.removeprefix("--set=")
        for word in race["command"].split()
        if word.startswith("--set=")
    ]
    flags += [f"{axis}={value}" for axis, value in race["sweep"] if axis != "size"]
    first, last = race["frames"]
    frames = [f"frames {first} to {last}"] if first != last else []
    source = [] if race["source"] == "scene:subject" else [Path(race["source"]).name]
    return ", ".join(
        [
            race["experiment"],
            f"{race['width']}×{race['height']}",
            *source,
            *frames,
            *flags,
        ]
    )


def rows(report: Json, with_round_trip: bool, with_share: bool) -> Iterator[str]:
    for index, race in enumerate(report["races"]):
        title = setting(race)
        for result in (
            result for result in report["results"] if result["race"] == index
        ):
            ratio, share = result["versus_baseline"], result["share_of_copy"]
            cells = [
                title,
                result["label"]
                + (" (flawed)" if result["fidelity"] == "flawed" else ""),
                figure(result["kernel_ms"]["median"]),
                *([figure(result["total_ms"]["median"])] if with_round_trip else []),
                f"{figure(ratio['speedup'])}× ({figure(ratio['low'])}–{figure(ratio['high'])})"
                if ratio
                else "",
                *([f"{share:.0%}" if share else ""] if with_share else []),
                figure(result["accuracy"]["max_error"]),
            ]
            yield f"| {' | '.join(cells)} |"
            title = ""


def machine(report: Json) -> str:
    found = report["machine"]
    adapter = found["adapter"]
    gpu = (
        f"; {adapter['name']} ({adapter['backend']}, {adapter['driver']})"
        if adapter
        else ""
    )
    return (
        f"{found['cpu']}, {found['threads']} threads, {found['instruction_set']}{gpu}"
    )


def section(heading: str, prefix: str, command: str) -> Iterator[str]:
    reports = [
        json.loads(path.read_text()) for path in sorted(RESULTS.glob(f"{prefix}*.json"))
    ]
    yield f"\n## {heading}\n"
    notes = RESULTS / f"{prefix}notes.md"
    if notes.exists():
        yield notes.read_text()
    if not reports:
        return
    yield f"From `{command}`, on {' and '.join(sorted({machine(report) for report in reports}))}.\n"
    on_gpu = prefix == "gpu-"
    # The peers are held against each other; the ceilings stand with the variants' own races.
    with_share = prefix != "peers-"
    yield f"| Race | Variant | Kernel, ms |{' Round trip, ms |' * on_gpu} Speed-up |{' Of a copy |' * with_share} Largest error |"
    yield "|---|---|" + "--:|" * (3 + on_gpu + with_share)
    for report in reports:
        yield from rows(report, on_gpu, with_share)


def main() -> None:
    lines = [INTRODUCTION.rstrip()]
    for heading, prefix, command in SECTIONS:
        lines += section(heading, prefix, command)
    for heading, name in [
        ("Calibration of the verdict", "calibration.md"),
        ("The live window", "live.md"),
        ("Large frames", "scaling.md"),
    ]:
        lines += [f"\n## {heading}\n", (RESULTS / name).read_text().rstrip()]
    (DOCS / "performance.md").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
