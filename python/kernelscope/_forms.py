"""Converts between arrays as a function has them and as the engine has them.

The engine has six types of element, keeps an image's channels last, and takes NumPy's
arrays alone. A function may use any real type, channels first, PyTorch or CuPy.
"""

from __future__ import annotations

import importlib
from typing import Any, NamedTuple

import numpy as np

ENGINE_TYPES = {
    "uint8": "u8",
    "uint16": "u16",
    "uint32": "u32",
    "int32": "i32",
    "float16": "f16",
    "float32": "f32",
}
STAND_INS = {
    "bool": "uint8",
    "int8": "int32",
    "int16": "int32",
    "int64": "int32",
    "uint64": "uint32",
    "bfloat16": "float32",
    "float64": "float32",
}
CHANNELS = {1: "", 2: "rg-", 3: "rgb-", 4: "rgba-"}


class Library(NamedTuple):
    """Whose arrays a function takes, and on which device."""

    name: str = "numpy"
    device: str = "cpu"

    @classmethod
    def of(cls, array: Any) -> Library:
        owners = {kind.__module__.partition(".")[0] for kind in type(array).__mro__}
        if "torch" in owners:
            return cls("torch", str(array.device))
        return cls("cupy", f"cuda:{array.device.id}") if "cupy" in owners else cls()

    @property
    def module(self) -> Any:
        return importlib.import_module(self.name)

    @property
    def has_device(self) -> bool:
        return self.device != "cpu"

    def take(self, array: Any) -> Any:
        """A NumPy array as this library's. It is copied only to reach a device."""
        if self.name == "torch":
            return self.module.from_numpy(array).to(self.device)
        return self.module.asarray(array)

    def select(self) -> str:
        """Makes its device the current one, and returns that device's name."""
        kind, _, number = self.device.partition(":")
        if self.name == "cupy":
            self.module.cuda.Device(int(number or 0)).use()
            about = self.module.cuda.runtime.getDeviceProperties(int(number or 0))
            return str(about["name"].decode())
        if kind != "cuda":
            return self.device
        self.module.cuda.set_device(int(number or 0))
        return str(self.module.cuda.get_device_name())

    def synchronize(self) -> None:
        if self.name == "cupy":
            self.module.cuda.Device().synchronize()
        else:
            getattr(self.module, self.device.partition(":")[0]).synchronize()


def on_host(value: Any) -> Any:
    """Any library's array as NumPy's."""
    library = Library.of(value).name
    if library == "torch":
        tensor = value.detach().cpu()
        return (tensor.float() if type_of(tensor) == "bfloat16" else tensor).numpy()
    return value.get() if library == "cupy" else np.asarray(value)


def type_of(array: Any) -> str:
    return str(getattr(array.dtype, "name", array.dtype)).rpartition(".")[2]


def address_of(array: Any) -> int:
    return int(array.data_ptr() if hasattr(array, "data_ptr") else array.ctypes.data)


def permuted(array: Any, order: tuple[int, ...]) -> Any:
    return array.permute(order) if hasattr(array, "permute") else array.transpose(order)


class Form(NamedTuple):
    """How a function has one of the job's arrays."""

    dtype: str
    # For an image, a letter for each axis: h, w, c, or 1 for one of that length.
    axes: str = ""
    # For another output of over two axes, its shape. The engine gets it as rows.
    folded: tuple[int, ...] = ()

    @classmethod
    def of(cls, name: str, array: Any, is_output: bool = False) -> Form:
        dtype, shape = type_of(array), tuple(array.shape)
        if dtype not in ENGINE_TYPES and dtype not in STAND_INS:
            raise TypeError(
                f"`{name}` holds {dtype}, and only real numbers can be raced"
            )
        if 0 in shape:
            raise ValueError(f"`{name}` is empty")
        ones = 0
        while len(shape) - ones > 2 and shape[ones] == 1:
            ones += 1
        rest = shape[ones:]
        if len(rest) == 2:
            return cls(dtype, "1" * ones + "hw")
        if len(rest) == 3 and rest[2] in CHANNELS:
            return cls(dtype, "1" * ones + ("hw1" if rest[2] == 1 else "hwc"))
        if len(rest) == 3 and rest[0] in CHANNELS:
            return cls(dtype, "1" * ones + "chw")
        return cls(dtype, folded=shape if is_output and len(shape) > 2 else ())

    @property
    def engine_dtype(self) -> str:
        return STAND_INS.get(self.dtype, self.dtype)

    def kind(self, shape: tuple[int, ...]) -> str:
        """Its type in a manifest, given the engine's shape."""
        channels = shape[2] if "c" in self.axes else 1
        return CHANNELS[channels] + ENGINE_TYPES[self.engine_dtype]

    def to_engine(self, array: Any) -> Any:
        """A view in the engine's layout. A misfit is left for the engine to name."""
        if self.folded and tuple(array.shape[1:]) == self.folded[1:]:
            return array.reshape(-1, self.folded[-1])
        lengths = list(zip(self.axes, array.shape))
        if array.ndim == 0:
            return array.reshape(1)
        if array.ndim != len(self.axes) or any(a == "1" and n > 1 for a, n in lengths):
            return array
        array = array[tuple(0 if axis == "1" else slice(None) for axis in self.axes)]
        return permuted(array, (1, 2, 0)) if "chw" in self.axes else array

    def view(self, array: Any) -> Any:
        """The reverse of `to_engine`."""
        if self.folded:
            return array.reshape(-1, *self.folded[1:])
        array = permuted(array, (2, 0, 1)) if "chw" in self.axes else array
        return array[tuple(None if axis == "1" else slice(None) for axis in self.axes)]

    def from_engine(self, array: Any) -> Any:
        """Dense, and of the function's type."""
        view = self.view(array)
        if Library.of(view).name == "torch":
            dtype = getattr(importlib.import_module("torch"), self.dtype)
            return view.to(dtype).contiguous()
        dtype = "float32" if self.dtype == "bfloat16" else self.dtype
        return view.astype(dtype, order="C", copy=False)
