"""As much of CuPy as the package uses, with a device that is the host's memory."""

from types import SimpleNamespace

import numpy as np


class ndarray(np.ndarray):
    device = SimpleNamespace(id=0, use=lambda: None, synchronize=lambda: None)

    def get(self):
        return np.array(self)


def asarray(array):
    return np.array(array).view(ndarray)


cuda = SimpleNamespace(
    Device=lambda number=0: ndarray.device,
    runtime=SimpleNamespace(getDeviceProperties=lambda number: {"name": b"Stand-in"}),
)
