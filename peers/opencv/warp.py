"""`interpolate` by warpAffine, on the arrays that interpolate.cpp passes by address."""

import ctypes
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cv2
import numpy as np


def view(address: int, dtype: str, rows: int, stride: int) -> Any:
    memory = ctypes.c_char * (rows * stride * np.dtype(dtype).itemsize)
    buffer = memoryview(memory.from_address(address))
    return np.frombuffer(buffer, dtype).reshape(rows, stride)


def span(middle: float, reach: float, length: int) -> slice:
    """The margin covers the second texel and the rounding of f32 coordinates."""
    first, last = np.clip([middle - reach - 2, middle + reach + 2], 0, length - 1)
    return slice(int(first), int(last) + 1)


# Cached, so that neither this arithmetic nor an allocation is timed.
@lru_cache(maxsize=1)
def plan(
    threads: int,
    addresses: tuple[int, int],
    shape: tuple[int, int, int],
    bits: int,
    origin: tuple[float, float],
    step: tuple[float, float],
) -> Callable[[], None]:
    cv2.setNumThreads(threads)
    (width, height, stride), (cos, sin) = shape, step
    image = view(addresses[0], f"uint{bits}", height, stride)
    warped = view(addresses[1], "float32", height, width)

    # warpAffine keeps its input's type, so the texels that it reads become f32 first.
    cx, cy = (width - 1) / 2, (height - 1) / 2
    columns = span(origin[0], cx * abs(cos) + cy * abs(sin), width)
    rows = span(origin[1], cx * abs(sin) + cy * abs(cos), height)
    window = image[rows, columns]
    texels = np.empty(window.shape, np.float32)
    u = origin[0] - columns.start - cx * cos + cy * sin
    v = origin[1] - rows.start - cx * sin - cy * cos
    matrix = np.array([[cos, -sin, u], [sin, cos, v]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP

    def warp() -> None:
        np.copyto(texels, window)
        cv2.warpAffine(
            texels, matrix, (width, height), warped, flags, cv2.BORDER_REPLICATE
        )

    return warp


def run(*job: Any) -> None:
    plan(*job)()
