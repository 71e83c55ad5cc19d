"""The result of a race."""

from __future__ import annotations

import copy
import dataclasses
import functools
import json
import math
import os
import sys
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ._errors import Error
from ._job import Job


@dataclasses.dataclass(frozen=True)
class Entry:
    """One variant's figures. Those that were not measured are None."""

    name: str
    passed: bool
    """It agreed with the reference on every call, within what it was allowed."""
    error: str | None
    """Why it failed, could not run or is not ranked, with any traceback."""
    kernel_ms: float | None = None
    total_ms: float | None = None
    """With the transfers to a device and back."""
    speedup: float | None = None
    """The first variant's kernel time over its own."""
    speedup_low: float | None = None
    speedup_high: float | None = None
    verdict: str | None = None
    """Against the first variant: "faster", "slower", "same" or "unclear"."""
    max_error: float | None = None
    psnr: float | None = None
    """In dB, on its worst frame. It is infinite where there is no error."""
    ssim: float | None = None
    flip: float | None = None
    frames: list[dict[str, Any]] = dataclasses.field(default_factory=list, repr=False)
    """The errors on each frame of a data set."""
    _job: Any = dataclasses.field(default=None, repr=False, compare=False)

    @functools.cached_property
    def output(self) -> Any:
        """What it gives for the first frame that was judged, in NumPy's arrays."""
        return self.output_on(self.frames[0]["frame"] if self.frames else 0)

    def output_on(self, frame: int) -> Any:
        """Calls it again, on that frame."""
        return self._job.output(self.name, frame)


def entry_of(name: str, report: dict[str, Any], job: Job) -> Entry:
    results = report["results"]
    result = next((each for each in results if each["variant"] == name), None)
    if result is None:
        skipped = (each for race in report["races"] for each in race["skipped"])
        why = next((each["why"] for each in skipped if each["variant"] == name), None)
        return Entry(name, False, why, _job=job)
    accuracy = result["accuracy"]
    error = accuracy["violation"] or result["unranked"]
    alone: dict[str, Any] = {"speedup": 1.0, "low": 1.0, "high": 1.0, "verdict": "same"}
    ratio = alone if result is results[0] else result["versus_baseline"]
    ratio = ratio if ratio and not error else {}
    is_exact = accuracy["max_error"] == 0 and not accuracy["non_finite"]
    return Entry(
        name=name,
        passed=accuracy["passed"] and not result["unranked"],
        error=error,
        kernel_ms=result["kernel_ms"]["median"],
        total_ms=result["total_ms"]["median"],
        speedup=ratio.get("speedup"),
        speedup_low=ratio.get("low"),
        speedup_high=ratio.get("high"),
        verdict=ratio.get("verdict"),
        max_error=math.inf if accuracy["non_finite"] else accuracy["max_error"],
        psnr=math.inf if is_exact else accuracy["psnr"],
        ssim=accuracy["ssim"],
        flip=accuracy["flip"],
        frames=result.get("frames", []),
        _job=job,
    )


class Race(Mapping[str, Entry]):
    """Each variant's `Entry` by its name. It prints as a table, and a notebook draws it."""

    def __init__(
        self, report: dict[str, Any], job: Job, machine: str | None = None
    ) -> None:
        self._report, self._job = report, job
        for race in report["races"]:
            race["notes"] = list(dict.fromkeys(race["notes"] + job.notes()))
            if str(job.workshop.path) in race["command"]:
                race.update(command="", directory=None)
        machines = report.get("machines", [])
        answering = [each["name"] for each in machines if not each["error"]]
        if machines and not answering:
            raise Error(
                "\n".join(f"{each['name']}: {each['error']}" for each in machines)
            )
        self._is_of_one = machine is not None or len(machines) < 2
        self._machine = machine or next(iter(answering), None)
        self._own = {
            key: [each for each in report[key] if each.get("machine") == self._machine]
            for key in ("races", "results")
        }
        self._entries = {name: entry_of(name, self._own, job) for name in job.variants}

    def on(self, machine: str) -> Race:
        """The figures of one machine. This object's own are the first's that answered."""
        errors = {
            each["name"]: each["error"] for each in self._report.get("machines", [])
        }
        if errors[machine]:
            raise Error(f"{machine}: {errors[machine]}")
        return Race(self._report, self._job, machine)

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def winner(self) -> str | None:
        """The variant to ship, if there is one and all machines agree on it.

        Transfers count if the inputs are the host's.
        """
        where = "resident" if self._job.inputs.library.has_device else "round_trip"
        races = self._own["races"] if self._is_of_one else self._report["races"]
        answers = (race["answer"] for race in races)
        winners: set[str | None] = {
            None if a.get("unsettled") else a[where] for a in answers
        }
        return winners.pop() if len(winners) == 1 else None

    @property
    def sentence(self) -> str:
        """The verdict in words."""
        return str(self._own["races"][0]["answer"]["sentence"])

    def to_dict(self) -> dict[str, Any]:
        """The result as `kernelscope bench --json` saves it."""
        return copy.deepcopy(self._report)

    def rows(self) -> list[dict[str, Any]]:
        """A dict of figures for each variant, as `pandas.DataFrame` takes them."""
        columns = [field.name for field in dataclasses.fields(Entry) if field.repr]
        if self._is_of_one:
            place = {"machine": self._machine} if self._machine else {}
            return [
                {**place, **{key: getattr(entry, key) for key in columns}}
                for entry in self.values()
            ]
        answering = (
            each["name"] for each in self._report["machines"] if not each["error"]
        )
        return [row for machine in answering for row in self.on(machine).rows()]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes it as .json, .html, .md, .csv or .txt."""
        is_json = Path(path).suffix.lower() == ".json"
        result = Path(path) if is_json else self._job.workshop.path / "result.json"
        result.write_text(json.dumps(self._report), encoding="utf-8")
        if not is_json:
            self._job.workshop.run(
                ["report", str(result), f"--out={os.path.abspath(path)}"]
            )

    def show(self) -> None:
        """Opens the same race in the window, and returns when that is closed."""
        setup, folder = self._job.setup, self._job.workshop.path
        flags = [
            f"--{key}={setup[key]}"
            for key in ("experiment", "source", "size")
            if key in setup
        ]
        flags += [f"--variants={spec}" for spec in setup["variants"]]
        flags += [
            f"--set={key}={value}" for key, value in setup.get("params", {}).items()
        ]
        flags += [
            f"--input={key}={file}" for key, file in setup.get("inputs", {}).items()
        ]
        flags += [f"--on={machine}" for machine in self._job.machines]
        # Or the next window would try to restore a race whose folder has gone.
        settings = {"XDG_CONFIG_HOME": str(folder)} if sys.platform == "linux" else {}
        self._job.workshop.run(flags + self._job.flags, settings)

    def _rendered(self, extension: str) -> str:
        file = self._job.workshop.path / f"result.{extension}"
        if not file.exists():
            self.save(file)
        return file.read_text(encoding="utf-8")

    def __repr__(self) -> str:
        return self._rendered("txt").rstrip()

    def _repr_html_(self) -> str:
        """The report's page, with its styles and its controls kept from the notebook's."""
        page, own = self._rendered("html"), f"kernelscope-{uuid.uuid4().hex}"
        styles = page.partition("<style>")[2].partition("</style>")[0]
        styles = styles.replace(":root {", "& {").replace("\nbody {", "\n& {")
        body = page.partition("</h1>")[2].rpartition("</main>")[0]
        # Radio buttons are grouped by their form.
        inside = f"<style>#{own} {{ {styles} }}</style><form><main>{body}</main></form>"
        return f'<div id="{own}">{inside}</div>'
