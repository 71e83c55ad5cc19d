"""Writes docs/performance.md and its charts from the files in docs/results."""

import json
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charts import Bar, chart

DOCS = Path(__file__).resolve().parent.parent / "docs"
RESULTS = DOCS / "results"
EXPERIMENTS = ["stencil", "interpolate", "mask", "motion", "match"]
Json = dict[str, Any]

# For each experiment: its own race, what that race's first variant is, and its race with the peers.
HEADLINES = [
    ("cpu-stencil", "an accessor call", "peers-stencil-1920x1080"),
    ("cpu-interpolate", "scalar FMA", "peers-interpolate-1920x1080"),
    ("cpu-mask", "a scalar select", "peers-mask-1920x1080"),
    ("cpu-motion-cars-1080", "a full SIMD search", "peers-motion-cars"),
    ("cpu-match", "a growing vector", "peers-match-1920x1080"),
]

INTRODUCTION = """\
# Performance

`python3 scripts/performance.py` writes this page from the files in `results/`, which hold every sample and interval.
`kernelscope report docs/results/*.json --out all.html` shows them in full. Times drift from run to run, and
[the ratios](method.md#verdicts) are what to rely on.
"""


@dataclass
class Race:
    about: Json
    results: list[Json]
    machine: Json

    @property
    def experiment(self) -> str:
        return str(self.about["experiment"])

    @property
    def setting(self) -> str:
        race = self.about
        words = race["command"].split()
        flags = [word[6:] for word in words if word.startswith("--set=")]
        flags += [f"{axis}={value}" for axis, value in race["sweep"] if axis != "size"]
        is_usual = race["source"] == "scene:subject"
        source = [] if is_usual else [Path(race["source"]).name]
        size = f"{race['width']}×{race['height']}"
        return ", ".join([self.experiment, size, *source, *flags])

    def lead(self) -> tuple[float, str]:
        """The last variant's speed-up over the fastest of the others, and its maker."""
        *peers, ours = self.results
        peer = min(peers, key=time)
        rounds = zip(peer["kernel_ms"]["samples"], ours["kernel_ms"]["samples"])
        maker = {"halide": "Halide", "opencv": "OpenCV", "c": "C"}
        lead = statistics.median(theirs / own for theirs, own in rounds)
        return lead, maker[peer["label"].split("_")[0]]


def races(pattern: str) -> list[Race]:
    found = []
    for path in sorted(RESULTS.glob(f"{pattern}.json")):
        report = json.loads(path.read_text())
        for index, about in enumerate(report["races"]):
            results = [own for own in report["results"] if own["race"] == index]
            found.append(Race(about, results, report["machine"]))
    return sorted(
        found,
        key=lambda race: (EXPERIMENTS.index(race.experiment), race.about["width"]),
    )


def time(result: Json) -> float:
    return float(result["kernel_ms"]["median"])


def figure(value: float, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):g}"


def share(value: float | None) -> str:
    return f"{figure(100 * value, 3 if value >= 1 else 2)}%" if value else ""


def machines(all_races: list[Race]) -> str:
    def describe(found: Json) -> str:
        adapter = found["adapter"]
        gpu = f"; {adapter['name']} ({adapter['backend']})" if adapter else ""
        threads = f"{found['threads']} threads"
        return f"{found['cpu']}, {threads}, {found['instruction_set']}{gpu}"

    return " and ".join(sorted({describe(race.machine) for race in all_races}))


def picture(name: str, caption: str, svg: str) -> str:
    (RESULTS / f"{name}.svg").write_text(svg)
    return f"{caption}\n\n![{caption.split('.')[0]}](results/{name}.svg)\n"


def notes(name: str) -> str:
    return (RESULTS / f"{name}.md").read_text()


def headlines() -> Iterator[str]:
    yield f"At 1920×1080, on {machines(races('cpu-*'))}:\n"
    yield "| Tuned variant | Kernel, ms | Of a copy | Against the plain code | Against the fastest peer |"
    yield "|---|--:|--:|--:|--:|"
    for name, plain, peers in HEADLINES:
        race = races(name)[0]
        against_peers = races(peers)[0]
        label = against_peers.results[-1]["label"]
        best = next(own for own in race.results if own["label"] == label)
        lead, maker = against_peers.lead()
        cells = [
            f"`{race.experiment}/{best['label']}`",
            figure(time(best)),
            share(best["share_of_copy"]),
            f"{figure(best['versus_baseline']['speedup'], 2)}× {plain}",
            f"{figure(lead, 2)}× {maker}",
        ]
        yield f"| {' | '.join(cells)} |"


def peers_chart() -> str:
    bars = []
    for race in races("peers-*"):
        lead, maker = race.lead()
        label = f"{figure(lead)}× {maker}"
        bars.append(Bar(race.experiment, race.setting, lead, label))
    caption = (
        "The tuned variant's speed-up over the fastest peer. The dashed line is a tie. "
        "From `scripts/race-peers target/release/kernelscope docs/results`."
    )
    return picture("peers", caption, chart(bars, is_logarithmic=False, mark=1))


def times_chart(name: str, caption: str, all_races: list[Race]) -> str:
    bars = []
    for race in all_races:
        for index, result in enumerate(race.results):
            title = f"{race.setting}: " if index == 0 else ""
            of_copy = share(result["share_of_copy"])
            label = f"{figure(time(result))} ms" + (
                of_copy and f", {of_copy} of a copy"
            )
            bars.append(Bar(race.setting, title + result["label"], time(result), label))
    command = f"scripts/measure target/release/kernelscope docs/results {name}"
    caption += f", on a scale of logarithms. From `{command}`."
    return picture(name, caption, chart(bars, is_logarithmic=True))


def round_trips(all_races: list[Race]) -> Iterator[str]:
    yield f"On {machines(all_races)}, each race's quickest round trip on the card:\n"
    yield "| Race | Variant | Round trip, ms | Of the bare transfer | Frames a second |"
    yield "|---|---|--:|--:|--:|"
    for race in all_races:
        ranked = [own for own in race.results if own["share_of_transfer"]]
        for best in sorted(ranked, key=lambda own: own["total_ms"]["median"])[:1]:
            trip = figure(best["total_ms"]["median"])
            rates = f"{share(best['share_of_transfer'])} | {figure(best['frames_per_second'])}"
            yield f"| {race.setting} | {best['label']} | {trip} | {rates} |"
    yield ""


def page() -> Iterator[str]:
    yield INTRODUCTION
    yield from headlines()
    yield "\n## Against Halide, OpenCV and C\n"
    yield peers_chart()
    yield notes("peers-notes")
    yield "## CPU variants\n"
    ladders = [races(name)[0] for name, _, _ in HEADLINES]
    yield times_chart("cpu", "Each CPU variant's kernel time", ladders)
    yield notes("cpu-notes")
    yield "## GPU variants\n"
    if on_a_card := races("gpu-*"):
        yield times_chart("gpu", "Each shader's kernel time", on_a_card)
        yield from round_trips(on_a_card)
    yield notes("gpu-notes")
    for heading, name in [
        ("The live window", "live"),
        ("Calibration of the verdict", "calibration"),
        ("Calibration of explain", "explain"),
        ("Large frames", "scaling"),
    ]:
        yield f"## {heading}\n\n{notes(name)}"


if __name__ == "__main__":
    (DOCS / "performance.md").write_text("\n".join(page()))
