"""The mask in NumPy: np.where on whole pixels, or with @PACKED=0 on their channels."""

import numpy as np
from numpy.typing import NDArray

PACKED = 1
tune = {"PACKED": [0, 1]}


def run(
    image: NDArray[np.uint8],
    background: NDArray[np.float32],
    threshold: float,
    fill: int,
) -> NDArray[np.uint8]:
    keep = (background < np.float32(threshold))[..., None]
    colour = np.array([fill], "<u4")
    if PACKED:
        return np.where(keep, image.view("<u4"), colour).view(np.uint8)
    return np.where(keep, image, colour.view(np.uint8))
