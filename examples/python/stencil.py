"""The box sum in NumPy: down the columns, and then along the rows."""

import numpy as np
from numpy.typing import NDArray

fidelity = "rounding"


def run(image: NDArray[np.float32], radius: int, sum: NDArray[np.float32]) -> None:
    height, width = image.shape
    padded = np.pad(image, radius, mode="edge")
    columns = padded[:height].copy()
    for dy in range(1, 2 * radius + 1):
        columns += padded[dy : dy + height]
    sum[...] = columns[:, :width]
    for dx in range(1, 2 * radius + 1):
        sum += columns[:, dx : dx + width]
