"""Calls a function outside any race, in a process that may crash without harm.

The engine must know the outputs' types and shapes before it starts, so this is how they
are learnt from the reference.
"""

from __future__ import annotations

import pickle
import sys
import traceback
from typing import Any, NamedTuple

import numpy as np

from ._adapter import Adapter
from ._forms import Form, on_host


class Sample(NamedTuple):
    """What a call gave for one output."""

    form: Form
    # In the engine's layout.
    shape: tuple[int, ...]
    magnitude: float


def named(result: Any) -> dict[str, Any]:
    if result is None:
        raise TypeError("it returns nothing; return the result, or take it as `out`")
    if isinstance(result, dict):
        return result
    if isinstance(result, tuple):
        return {f"result{index}": value for index, value in enumerate(result)}
    return {"result": result}


def sample(name: str, value: Any, form: Form | None = None) -> Sample:
    array = on_host(value)
    form = form or Form.of(name, value if hasattr(value, "dtype") else array, True)
    sizes = np.abs(array, dtype=float)
    magnitude = float(sizes.max(initial=0, where=np.isfinite(sizes)))
    return Sample(form, form.to_engine(array).shape, magnitude)


def call(adapter: Adapter, arrays: dict[str, Any]) -> Any:
    """Each array is in the engine's layout, or is the name of a file that holds it."""
    loaded = {n: np.load(a) if isinstance(a, str) else a for n, a in arrays.items()}
    if adapter.library.has_device:
        adapter.library.select()
        loaded = {name: adapter.library.take(array) for name, array in loaded.items()}
    return adapter(**loaded)


def samples(adapter: Adapter, own: list[Any], made_up: list[Any]) -> list[Any]:
    """For each set of inputs, its outputs; or None for a made-up one that is refused."""
    found: list[Any] = []
    for index, arrays in enumerate(own + made_up):
        first: dict[str, Sample] = next(filter(None, found), {})
        try:
            outputs = named(call(adapter, arrays))
            forms = {name: first[name].form if first else None for name in outputs}
            found.append(
                {n: sample(n, value, forms[n]) for n, value in outputs.items()}
            )
        except Exception:
            if index < len(own) or not (first or index + 1 < len(own + made_up)):
                raise
            found.append(None)
    return found


def output(adapter: Adapter, arrays: dict[str, Any]) -> Any:
    result = call(adapter, arrays)
    if isinstance(result, dict):
        return {name: on_host(value) for name, value in result.items()}
    return tuple(map(on_host, result)) if isinstance(result, tuple) else on_host(result)


def main() -> None:
    """Takes the files of a parcel, of a question, and for its answer."""
    parcel, question, answer = sys.argv[1:]
    with open(question, "rb") as asked:
        work, *arguments = pickle.load(asked)
    try:
        outcome = True, work(Adapter(parcel), *arguments)
    except BaseException as fault:  # noqa: BLE001
        told = traceback.TracebackException.from_exception(fault)
        ours = (__file__, sys.modules[Adapter.__module__].__file__)
        told.stack[:] = [frame for frame in told.stack if frame.filename not in ours]
        outcome = False, "".join(told.format()).rstrip()
    with open(answer, "wb") as file:
        pickle.dump(outcome, file)
