"""Writes docs/performance.md and its charts from the files in docs/results."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charts import Bar, chart

DOCS = Path(__file__).resolve().parent.parent / "docs"
RESULTS = DOCS / "results"
Json = dict[str, Any]

# What the first variant is, in each experiment's race of its own variants.
PLAIN_CODE = {
    "stencil": "an accessor call",
    "interpolate": "scalar FMA",
    "mask": "a scalar select",
    "motion": "a full SIMD search",
    "match": "a growing vector",
}
MAKERS = {
    "halide": "Halide",
    "opencv": "OpenCV",
    "buckets": "C with buckets",
    "bytes": "C with AVX2",
    "mpsadbw": "C with mpsadbw",
}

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
        return time(peer) / time(ours), MAKERS[peer["label"].split("_")[0]]

    def result(self, label: str) -> Json:
        return next(own for own in self.results if own["label"] == label)


def races(pattern: str) -> list[Race]:
    found = []
    for path in sorted(RESULTS.glob(f"{pattern}.json")):
        report = json.loads(path.read_text())
        for index, about in enumerate(report["races"]):
            results = [own for own in report["results"] if own["race"] == index]
            found.append(Race(about, results, report["machine"]))
    return sorted(
        found,
        key=lambda race: (list(PLAIN_CODE).index(race.experiment), race.about["width"]),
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
    yield f"At 1920×1080, on {machines(races('cpu-*'))}. Times are on a scene, and each ratio is the worst of the scene and"
    yield "the two clips, where the race was run on those.\n"
    yield "| Tuned variant | Kernel, ms | Of a copy | Against the plain code | Against the fastest peer |"
    yield "|---|--:|--:|--:|--:|"
    for name, plain in PLAIN_CODE.items():
        with_peers = races(f"peers-{name}-1920x1080") + races(f"peers-{name}-clip-*")
        label = with_peers[0].results[-1]["label"]
        own = [
            race.result(label)
            for race in races(f"cpu-{name}") + races(f"cpu-{name}-clip-*")
        ]
        gain = min(result["versus_baseline"]["speedup"] for result in own)
        lead, maker = min(race.lead() for race in with_peers)
        cells = [
            f"`{name}/{label}`",
            figure(time(own[0])),
            share(own[0]["share_of_copy"]),
            f"{figure(gain, 2)}× {plain}",
            f"{figure(lead, 2)}× {maker}",
        ]
        yield f"| {' | '.join(cells)} |"


def peers_chart() -> str:
    bars = []
    for race in races("peers-*"):
        lead, maker = race.lead()
        of_copy = share(race.results[-1]["share_of_copy"])
        label = f"{figure(lead)}× {maker}, {of_copy} of a copy"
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
    ladders = [races(f"cpu-{name}")[0] for name in PLAIN_CODE]
    yield times_chart("cpu", "Each CPU variant's kernel time", ladders)
    yield notes("cpu-notes")
    yield "## GPU variants\n"
    if on_a_card := races("gpu-*"):
        yield times_chart("gpu", "Each shader's kernel time", on_a_card)
        yield from round_trips(on_a_card)
    yield notes("gpu-notes")
    for heading, name in [
        ("Time to a verdict", "verdicts"),
        ("Clips and data sets", "clips"),
        ("The Python package", "python"),
        ("The live window", "live"),
        ("Calibration of the verdict", "calibration"),
        ("Calibration of explain", "explain"),
        ("Large frames", "scaling"),
    ]:
        yield f"## {heading}\n\n{notes(name)}"


if __name__ == "__main__":
    (DOCS / "performance.md").write_text("\n".join(page()))
