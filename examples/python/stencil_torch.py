"""The box sum in PyTorch, on CUDA or MPS where there is one.

It passes `check` on a CPU, with PyTorch 2.13. It has not been run on CUDA or MPS.
"""

from typing import Any

import torch
from torch.nn import functional

fidelity = "rounding"

if torch.cuda.is_available():
    place, device = "cuda", f"{torch.cuda.get_device_name()} (PyTorch)"
elif torch.backends.mps.is_available():
    place, device = "mps", "Apple GPU (PyTorch on MPS)"
else:
    place, device = "cpu", "PyTorch on a CPU"


def upload(array: Any) -> Any:
    # Unlike from_numpy, this takes a read-only array without a warning.
    return torch.tensor(array, device=place)


def run(image: Any, radius: int) -> Any:
    side = 2 * radius + 1
    padded = functional.pad(image[None], [radius] * 4, mode="replicate")
    # Not conv2d, which CUDA may round to TF32, and not avg_pool2d, whose error grows on MPS.
    return padded[0].unfold(0, side, 1).sum(-1).unfold(1, side, 1).sum(-1)


def synchronize() -> None:
    getattr(torch, place).synchronize()


def download(tensor: Any) -> Any:
    return tensor.cpu().numpy()


def device_copy(tensor: Any) -> Any:
    return tensor.clone()
