"""A caller's function as a variant, inside its worker. See `Kernel` in worker.py."""

from __future__ import annotations

import functools
import inspect
import linecache
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._forms import Form, Library, address_of, on_host, type_of


class Parcel(NamedTuple):
    """All that a worker is told of a function."""

    pickled: bytes
    library: Library
    # The name of the array or parameter that each argument gets.
    positional: list[str]
    keywords: dict[str, str]
    params: dict[str, Any]
    inputs: dict[str, Form]
    # Empty while they are unknown, or where an experiment states them.
    outputs: dict[str, Form]
    # The text of code that has no file, such as a notebook's cells, for tracebacks.
    sources: dict[str, Any]


class Adapter:
    """Stands for `run`. Nothing of it is on the timed path but `settled`."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self.parcel: Parcel = pickle.load(file)
        linecache.cache.update(self.parcel.sources)
        self.library = self.parcel.library
        self.function = pickle.loads(self.parcel.pickled)
        self.forms = {**self.parcel.inputs, **self.parcel.outputs}
        sources = [*self.parcel.positional, *self.parcel.keywords.values()]
        wanted = [name for name in sources if name not in self.parcel.params]
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.__signature__ = inspect.Signature(
            [inspect.Parameter(name, kind) for name in dict.fromkeys(wanted)]
        )
        self.given: dict[str, Any] = {}
        # Each shared array, with the copy of it that the function gets.
        self.copies: dict[str, tuple[Any, Any]] = {}

    def __call__(self, **values: Any) -> Any:
        return self.bind(values)()

    def hooks(self) -> dict[str, Any]:
        """The top level of a variant's module."""
        if not self.library.has_device:
            return {"run": self}
        is_torch = self.library.name == "torch"
        return {
            "run": self,
            "device": self.library.select(),
            "upload": self.library.take,
            "download": on_host,
            "synchronize": self.library.synchronize,
            "device_copy": lambda array: array.clone() if is_torch else array.copy(),
        }

    def bind(self, values: dict[str, Any]) -> Callable[[], Any]:
        self.copies.clear()
        self.given = {name: self.lent(name, value) for name, value in values.items()}
        known = {**self.parcel.params, **self.given}
        return functools.partial(
            self.function,
            *(known[name] for name in self.parcel.positional),
            **{key: known[name] for key, name in self.parcel.keywords.items()},
        )

    def lent(self, name: str, value: Any) -> Any:
        if not hasattr(value, "shape"):
            return value
        if not self.library.has_device:
            value = self.library.take(value)
        form = self.forms.get(name)
        if form is None:
            return value
        own = form.from_engine(value)
        if not self.library.has_device and address_of(own) != address_of(value):
            self.copies[name] = (form.view(value), own)
        return own

    def refresh(self) -> None:
        """Brings the copies up to date, before a batch of calls."""
        for shared, own in self.copies.values():
            with np.errstate(invalid="ignore"):
                own[...] = shared

    def changed_input(self) -> str | None:
        """One whose copy the function has written to."""
        for name, (shared, own) in self.copies.items():
            if name in self.parcel.inputs and type_of(own) != "bfloat16":
                now, before = on_host(own), on_host(shared)
                if (now != before).any() and not np.array_equal(now, before, True):
                    return name
        return None

    def settled(self, result: Any) -> Any:
        """Makes a lazy result do its work, as a part of the call."""
        if isinstance(result, (np.ndarray, np.generic, int, float)):
            return result
        if isinstance(result, dict):
            return {name: self.settled(value) for name, value in result.items()}
        if isinstance(result, tuple):
            return tuple(map(self.settled, result))
        is_lazy = hasattr(result, "__array__") and not hasattr(result, "requires_grad")
        return np.asarray(result) if is_lazy else result

    def outputs(self, result: Any) -> Any:
        """What it has returned or filled, by name and in the engine's layout."""
        names = list(self.parcel.outputs)
        filled = {name: self.given[name] for name in names if name in self.given}
        if filled:
            found = filled
        elif isinstance(result, dict):
            found = result
        elif isinstance(result, tuple) and len(result) == len(names):
            found = dict(zip(names, result))
        elif result is None or isinstance(result, tuple):
            return result
        elif len(names) == 1:
            found = {names[0]: result}
        else:
            return self.in_layout("", result)
        return {name: self.in_layout(name, value) for name, value in found.items()}

    def in_layout(self, name: str, value: Any) -> Any:
        array = value if self.library.has_device else on_host(value)
        form = self.parcel.outputs.get(name)
        return form.to_engine(array) if form and hasattr(array, "ndim") else array
