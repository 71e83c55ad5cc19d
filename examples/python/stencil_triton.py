"""The box sum as a Triton kernel on CUDA, with a tile for each program.

With Triton 3.9, it passes `check --size 64x48` on a CPU, in the interpreter
(TRITON_INTERPRET=1), and the kernel compiles for sm_90. It has not been run on a GPU.
"""

import os
from typing import Any

import torch
import triton
import triton.language as tl

TILE_WIDTH = 128
TILE_HEIGHT = 8
tune = {"TILE_WIDTH": [64, 128, 256], "TILE_HEIGHT": [4, 8, 16]}
fidelity = "rounding"

if os.environ.get("TRITON_INTERPRET") == "1":
    place, device = "cpu", "Triton's interpreter on a CPU"
elif torch.cuda.is_available():
    place, device = "cuda", f"{torch.cuda.get_device_name()} (Triton)"
else:
    raise NotImplementedError("there is no CUDA device; TRITON_INTERPRET=1 needs none")


@triton.jit  # type: ignore[untyped-decorator]
def box(
    image: tl.tensor,
    sum: tl.tensor,
    width: tl.tensor,
    height: tl.tensor,
    RADIUS: tl.constexpr,
    TILE_WIDTH: tl.constexpr,
    TILE_HEIGHT: tl.constexpr,
) -> None:
    x = tl.program_id(0) * TILE_WIDTH + tl.arange(0, TILE_WIDTH)[None, :]
    y = tl.program_id(1) * TILE_HEIGHT + tl.arange(0, TILE_HEIGHT)[:, None]
    total = tl.zeros((TILE_HEIGHT, TILE_WIDTH), tl.float32)
    for dy in range(-RADIUS, RADIUS + 1):
        row = image + tl.minimum(tl.maximum(y + dy, 0), height - 1) * width
        for dx in tl.static_range(-RADIUS, RADIUS + 1):
            total += tl.load(row + tl.minimum(tl.maximum(x + dx, 0), width - 1))
    tl.store(sum + y * width + x, total, mask=(x < width) & (y < height))


def upload(array: Any) -> Any:
    # The copy has no padding in its rows, so the kernel's stride is the width.
    return torch.tensor(array, device=place)


def run(image: Any, sum: Any, width: int, height: int, radius: int) -> None:
    grid = triton.cdiv(width, TILE_WIDTH), triton.cdiv(height, TILE_HEIGHT)
    box[grid](image, sum, width, height, radius, TILE_WIDTH, TILE_HEIGHT)


def synchronize() -> None:
    getattr(torch, place).synchronize()


def download(tensor: Any) -> Any:
    return tensor.cpu().numpy()


def device_copy(tensor: Any) -> Any:
    return tensor.clone()
