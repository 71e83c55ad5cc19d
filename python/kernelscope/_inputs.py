"""The caller's arrays as a data set for the engine, or the types to take from a source."""

from __future__ import annotations

import keyword
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._forms import CHANNELS, ENGINE_TYPES, Form, Library, on_host

RESERVED = ("width", "height", "capacity", "first_group_y", "threads")
PICTURE_TYPES = ("uint8", "uint16", "float16", "float32", "float64", "bfloat16")
# A smaller array is more likely a filter's weights than a picture.
LEAST_SIDE = 16
MOST_SIDE = 16384
# The reference is tried at these heights and widths, to see how its outputs follow.
OTHER_SIZES = [(96, 144), (97, 151), (131, 98), (192, 256)]

Shapes = dict[str, tuple[int, ...]]


def is_name(text: Any) -> bool:
    """Whether a manifest may call an array or a parameter so."""
    fits = isinstance(text, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_]*", text)
    return bool(fits) and text not in RESERVED and not keyword.iskeyword(text)


def require_names(names: Sequence[Any]) -> None:
    for name in names:
        if not is_name(name):
            rule = f"use letters, digits and _, and none of {', '.join(RESERVED)}"
            raise ValueError(f"an array cannot be called {name!r}; {rule}")


def is_array(value: Any) -> bool:
    """A PIL image counts, and a number or a tuple does not."""
    has_values = hasattr(value, "__array_interface__") or hasattr(value, "shape")
    return has_values and getattr(value, "ndim", 2) > 0


def frame_of(shapes: Shapes) -> tuple[int, ...]:
    """The height and width of the largest picture, as source/arrays.rs finds it."""
    pictures = (s[:2] for _, s in sorted(shapes.items()) if len(s) > 1 and s[2:] < (5,))
    return max(pictures, key=lambda size: size[0] * size[1], default=())


class Inputs:
    """A job's inputs."""

    def __init__(self) -> None:
        self.forms: dict[str, Form] = {}
        self.library = Library()
        # Those of the caller's values that are no arrays.
        self.params: dict[str, Any] = {}
        # For each item of the data set, its arrays' shapes and files.
        self.shapes: list[Shapes] = []
        self.files: list[dict[str, str]] = []
        # The same files, or others where those hold rounded values.
        self.exact_files: list[dict[str, str]] = []
        # The type of each that the engine may replace with frames of its own.
        self.pictures: dict[str, str] = {}

    @classmethod
    def from_frames(cls, kinds: Mapping[str, Any]) -> Inputs:
        """Takes types such as "rgb-u8"."""
        inputs = cls()
        require_names(list(kinds))
        dtypes = {short: dtype for dtype, short in ENGINE_TYPES.items()}
        for name, kind in kinds.items():
            *_, channels, short = (
                ["", *kind.split("-")] if isinstance(kind, str) else ["", ""]
            )
            if not channels or short not in dtypes:
                raise TypeError(f'with `source`, give `{name}` a type such as "rgb-u8"')
            is_grey = channels in ("luma", "y", "u", "v")
            inputs.forms[name] = Form(dtypes[short], "hw" if is_grey else "hwc")
        inputs.pictures = dict(kinds)
        return inputs

    @classmethod
    def save(cls, items: Sequence[Mapping[str, Any]], folder: Path) -> Inputs:
        inputs = cls()
        if not items or not all(isinstance(item, Mapping) for item in items):
            raise TypeError(
                "`inputs` is a dict of arrays by name, or a list of such dicts"
            )
        arrays = {name: value for name, value in items[0].items() if is_array(value)}
        if not arrays:
            raise TypeError("`inputs` holds no array; a file's name goes in `source`")
        require_names(list(arrays))
        inputs.params = {n: value for n, value in items[0].items() if n not in arrays}
        inputs.library = Library.of(next(iter(arrays.values())))
        for name, value in arrays.items():
            array = value if hasattr(value, "dtype") else on_host(value)
            inputs.forms[name] = Form.of(name, array)
        for index, item in enumerate(items):
            inputs.add(f"inputs[{index}]", item, folder)
        inputs.find_the_pictures()
        return inputs

    def add(self, title: str, item: Mapping[str, Any], folder: Path) -> None:
        others = {name: value for name, value in item.items() if name not in self.forms}
        if item.keys() != {*self.forms, *self.params}:
            raise ValueError(f"{title} has other names than inputs[0]")
        if any(
            v is not self.params[n] and v != self.params[n] for n, v in others.items()
        ):
            raise ValueError(
                f"{title} differs from inputs[0] in a value that is no array"
            )
        shapes, files, exact_files = {}, {}, {}
        for name, form in self.forms.items():
            given = on_host(item[name])
            exact = form.to_engine(given)
            first = self.shapes[0][name] if self.shapes else exact.shape
            is_alike = exact.ndim == len(first) and (
                "c" not in form.axes or exact.shape[2] == first[2]
            )
            if not is_alike or form.dtype not in (given.dtype.name, "bfloat16"):
                raise ValueError(
                    f"`{name}` of {title} is {given.dtype} {given.shape}, which has"
                    " another type, or other axes or channels, than that of inputs[0]"
                )
            with np.errstate(over="ignore"):
                array = exact.astype(form.engine_dtype, order="C", copy=False)
            is_float = array.dtype.kind == "f"
            kept = np.isinf(array) == np.isinf(exact) if is_float else array == exact
            if not kept.all():
                raise ValueError(f"`{name}` of {title} has values beyond {array.dtype}")
            shapes[name] = array.shape
            files[name] = exact_files[name] = saved(
                folder / "inputs" / title, name, array
            )
            if form.dtype == "float64":
                exact_files[name] = saved(folder / "exact" / title, name, exact)
        self.shapes.append(shapes)
        self.files.append(files)
        self.exact_files.append(exact_files)

    def find_the_pictures(self) -> None:
        frames = [frame_of(shapes) for shapes in self.shapes]
        for name, form in self.forms.items():
            fills_the_frame = all(
                shapes[name][:2] == frame
                and LEAST_SIDE <= min(frame) <= max(frame) <= MOST_SIDE
                for shapes, frame in zip(self.shapes, frames)
            )
            if not (form.axes and form.dtype in PICTURE_TYPES and fills_the_frame):
                continue
            # The engine's floats are from 0 to 1, and say nothing of far smaller ones.
            values = np.load(self.files[0][name], mmap_mode="r")
            if values.dtype.kind != "f" or (abs(values) > 1 / 64).any():
                kind = form.kind(self.shapes[0][name])
                kind = kind if "-" in kind else f"luma-{kind}"
                # Two pictures that were the same would hide a kernel that mixes them up.
                self.pictures[name] = "previous-" * (len(self.pictures) % 2) + kind

    def made_up(self) -> list[dict[str, Any]]:
        """Sets of inputs at other sizes, with noise for each picture."""
        random = np.random.default_rng(0)
        lengths = {kind[:-1]: count for count, kind in CHANNELS.items() if kind}

        def noise(name: str, size: tuple[int, int]) -> Any:
            layout = self.pictures[name].split("-")[-2]
            rows, columns = (-(-side // (2 if layout in "uv" else 1)) for side in size)
            channels = [lengths.get(layout, 2)] if "c" in self.forms[name].axes else []
            dtype = np.dtype(self.forms[name].engine_dtype)
            white = 1 if dtype.kind == "f" else np.iinfo(dtype).max
            return (white * random.random((rows, columns, *channels))).astype(dtype)

        own = self.files[0] if self.files else {}
        sizes = OTHER_SIZES if self.pictures else []
        return [{**own, **{n: noise(n, size) for n in self.pictures}} for size in sizes]

    def entries(self) -> dict[str, Any]:
        """The manifest's table."""
        first = self.files[0] if self.files else {}
        return {n: self.pictures.get(n) or {"file": first[n]} for n in self.forms}


def saved(folder: Path, name: str, array: Any) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / f"{name}.npy", array)
    return str(folder / f"{name}.npy")
