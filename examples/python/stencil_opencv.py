"""The box sum by OpenCV's boxFilter."""

from typing import Any

import cv2

fidelity = "rounding"


def run(image: Any, radius: int) -> Any:
    size = (2 * radius + 1, 2 * radius + 1)
    edge = cv2.BORDER_REPLICATE
    return cv2.boxFilter(image, -1, size, normalize=False, borderType=edge)
