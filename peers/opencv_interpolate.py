"""`interpolate` by OpenCV's warpAffine.

The wheel is newer than any prebuilt C++ library, and its warpAffine is up to twice as fast.
"""

from typing import Any

import cv2
import numpy as np

FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP

fidelity = "rounding"
window: Any
texels: Any
matrix: Any


def span(middle: float, reach: float, length: int) -> slice:
    """The margin covers the second texel and the rounding of f32 coordinates."""
    first, last = np.clip([middle - reach - 2, middle + reach + 2], 0, length - 1)
    return slice(int(first), int(last) + 1)


def setup(
    image: Any, origin_x: float, origin_y: float, step_cos: float, step_sin: float
) -> None:
    global window, texels, matrix
    (height, width), cos, sin = image.shape, step_cos, step_sin
    cx, cy = (width - 1) / 2, (height - 1) / 2
    columns = span(origin_x, cx * abs(cos) + cy * abs(sin), width)
    rows = span(origin_y, cx * abs(sin) + cy * abs(cos), height)
    window = image[rows, columns]
    texels = np.empty(window.shape, np.float32)
    u = origin_x - columns.start - cx * cos + cy * sin
    v = origin_y - rows.start - cx * sin - cy * cos
    matrix = np.array([[cos, -sin, u], [sin, cos, v]])


def run(warped: Any, width: int, height: int) -> None:
    # warpAffine keeps its input's type, so the texels that it reads become f32 first.
    np.copyto(texels, window)
    cv2.warpAffine(texels, matrix, (width, height), warped, FLAGS, cv2.BORDER_REPLICATE)
