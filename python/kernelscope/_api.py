"""The functions that start a race."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Union

from ._errors import CannotTell, Error
from ._functions import Placed, is_required, parameters
from ._inputs import Inputs, is_name
from ._job import Job
from ._result import Race

if TYPE_CHECKING and sys.version_info >= (3, 11):
    from typing import Unpack
elif TYPE_CHECKING:
    from typing_extensions import Unpack

Text = Union[str, "os.PathLike[str]"]
Variant = Union[Callable[..., Any], Placed, Text, Mapping[str, Any]]
Data = Union[Mapping[str, Any], Sequence[Mapping[str, Any]], None]


class Settings(TypedDict, total=False):
    """What each of this module's functions takes by keyword. docs/python.md has them."""

    params: Mapping[str, Any] | None
    accept: Mapping[str, float] | None
    outputs: Mapping[str, Any] | None
    vary: bool
    source: Text | None
    frames: str | None
    size: str | tuple[int, int] | None
    experiment: Text | None
    allow_native: bool
    seconds: float | None
    threads: int | None
    on: str | Sequence[str] | None


def race(
    variants: Mapping[str, Variant] | Sequence[Variant],
    inputs: Data = None,
    *,
    reference: str | None = None,
    **settings: Unpack[Settings],
) -> Race:
    """Checks variants against the reference, times them, and says which to ship.

    A variant is a function, a kernel's file, or a dict of a manifest's keys. The first
    is the reference, unless another is named. `inputs` has arrays by name, and a list of
    such dicts is a data set. A variant that is wrong, raises or crashes is marked so in
    the result, and the others race on.
    """
    named = by_name(variants)
    if reference is not None:
        if reference not in named:
            raise ValueError(
                f"there is no variant {reference!r}; choose from {list(named)}"
            )
        named = {reference: named[reference], **named}
    job = job_for(named, inputs, settings)
    options = {**options_for(settings), "previews": True, "lenient": True}
    return Race(job.ask("bench", options), job)


def assert_no_worse(
    old: Variant,
    new: Variant,
    inputs: Data = None,
    *,
    slower: float = 5,
    **settings: Unpack[Settings],
) -> Race:
    """Fails if `new` is less accurate than `old`, or over `slower` percent slower.

    If the times cannot settle that, the failure is a `CannotTell`.
    """
    __tracebackhide__ = True
    job = job_for({"old": old, "new": new}, inputs, settings)
    ruling = job.ask("gate", options_for(settings), slower=slower)
    if ruling["verdict"] != "no_worse":
        results = ruling["report"]["results"]
        places = [
            worst_place(each["accuracy"])
            for each in results
            if each["variant"] == "new"
        ]
        failure = AssertionError if ruling["verdict"] == "worse" else CannotTell
        faults = [
            f"\n{m['name']}: {m['error']}"
            for m in ruling["report"].get("machines", [])
            if m["error"]
        ]
        raise failure(ruling["sentence"] + "".join(dict.fromkeys(places + faults)))
    return Race(ruling["report"], job)


def assert_matches(
    variant: Variant,
    reference: Variant,
    inputs: Data = None,
    **settings: Unpack[Settings],
) -> None:
    """Fails unless `variant` agrees with `reference`, on the inputs and on awkward ones."""
    __tracebackhide__ = True
    name = next(iter(by_name([variant])))
    job = job_for({f"{name}'s reference": reference, name: variant}, inputs, settings)
    job.setup["variants"] = job.setup["variants"][1:]
    reply = job.ask("check", options_for(settings))
    for answer in reply if job.machines else [{"reply": {"Ok": {"check": reply}}}]:
        place = f" on {answer['machine']}" if job.machines else ""
        if "Err" in answer["reply"]:
            raise Error(f"no answer{place}: {answer['reply']['Err'].popitem()[1]}")
        (checked,) = answer["reply"]["Ok"]["check"]
        (found,) = checked["variants"]
        if not found["passed"]:
            scanned = checked["scan"]["variants"] if checked["scan"] else []
            places = "".join(worst_place(each["accuracy"]) for each in scanned)
            failure = AssertionError if found["failed"] else CannotTell
            raise failure(f"{name}{place}: {found['finding']}{places}")


def worst_place(accuracy: dict[str, Any]) -> str:
    if not accuracy["differing"] or not accuracy["worst"]:
        return ""
    frame = accuracy.get("worst_frames", {}).get(
        "max_error", {"frame": 0, "name": None}
    )
    title = f"frame {frame['frame']}" + (f", {frame['name']}" if frame["name"] else "")
    x, y = accuracy["worst"]
    return f"\nIts largest error is at the pixel ({x}, {y}) of {title}."


def by_name(variants: Mapping[str, Variant] | Sequence[Variant]) -> dict[str, Variant]:
    if isinstance(variants, (str, Placed)) or not isinstance(
        variants, (Mapping, Sequence)
    ):
        raise TypeError("`variants` is a dict of them by name, or a list")
    if not variants:
        raise ValueError("there are no variants")
    if isinstance(variants, Mapping):
        return {str(name): variant for name, variant in variants.items()}
    named: dict[str, Variant] = {}
    for variant in variants:
        inner = variant.function if isinstance(variant, Placed) else variant
        inner = getattr(inner, "func", inner)
        is_text = isinstance(inner, (str, os.PathLike))
        own = (
            os.path.basename(str(inner)) if is_text else getattr(inner, "__name__", "")
        )
        name = own.strip("<>") or type(inner).__name__
        named[f"{name} {len(named) + 1}" if name in named else name] = variant
    return named


def options_for(settings: Settings) -> dict[str, Any]:
    accept = {
        key: float(limit) for key, limit in (settings.get("accept") or {}).items()
    }
    return {
        "accept": accept,
        **{key: settings.get(key) for key in ("seconds", "frames")},
    }


def job_for(variants: dict[str, Variant], inputs: Data, settings: Settings) -> Job:
    for key in settings.keys() - Settings.__annotations__.keys():
        raise TypeError(
            f"there is no setting `{key}`; choose from {list(Settings.__annotations__)}"
        )
    job = Job(variants, settings.get("params") or {})
    source, experiment = settings.get("source"), settings.get("experiment")
    accept = options_for(settings)["accept"]
    on = settings.get("on") or []
    job.machines = [on] if isinstance(on, str) else list(on)
    job.setup["hardware"] = {"threads": settings.get("threads")}
    if source is not None:
        job.setup["source"] = os.fspath(source)
    if size := settings.get("size"):
        job.setup["size"] = size if isinstance(size, str) else "x".join(map(str, size))
    if experiment is None and source is None:
        if inputs is None:
            raise TypeError("give `inputs`, a `source` or an `experiment`")
        items = [inputs] if isinstance(inputs, Mapping) else inputs
        if not isinstance(items, Sequence):
            raise TypeError('give each array its name, as in inputs={"photo": photo}')
        saved = Inputs.save(items, job.workshop.path)
        if not settings.get("vary", True):
            saved.pictures = {}
        job.of_inputs(saved, settings.get("outputs"), accept)
    elif not isinstance(inputs, (Mapping, type(None))):
        raise TypeError("with a `source` or an `experiment`, `inputs` is one dict")
    elif experiment is None:
        kinds = inputs or {first_argument(variants): "rgb-u8"}
        job.of_inputs(Inputs.from_frames(kinds), settings.get("outputs"), accept)
    else:
        job.of_an_experiment(os.fspath(experiment), inputs or {})
        job.flags = ["--allow-native"] if settings.get("allow_native") else []
    return job


def first_argument(variants: dict[str, Variant]) -> str:
    functions = (variant for variant in variants.values() if callable(variant))
    wanted = (
        each for function in functions for each in (parameters(function) or [])[:1]
    )
    return next(
        (each.name for each in wanted if is_required(each) and is_name(each.name)),
        "image",
    )
