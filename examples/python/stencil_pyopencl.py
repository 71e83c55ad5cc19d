"""The box sum through PyOpenCL, with the hooks that make it a device variant."""

from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
is_cpu = queue.device.type & cl.device_type.CPU
device = f"{queue.device.name} (PyOpenCL{' on a CPU' if is_cpu else ''})"
source = Path(__file__).parents[1] / "opencl" / "stencil-buffer.cl"
kernels: dict[int, Any] = {}


def setup(radius: int) -> None:
    if radius not in kernels:
        program = cl.Program(context, source.read_text())
        kernels[radius] = program.build([f"-DRADIUS={radius}"]).box


def upload(array: Any) -> Any:
    return cl_array.to_device(queue, np.ascontiguousarray(array))


def run(image: Any, sum: Any, width: int, height: int, radius: int) -> None:
    threads = ((width + 63) // 64 * 64, (height + 3) // 4 * 4)
    # The upload has taken the padding out of the rows, so the stride is the width.
    sizes = map(np.int32, (width, height, width))
    kernels[radius](queue, threads, (64, 4), image.data, sum.data, *sizes)


def synchronize() -> None:
    queue.finish()


def download(array: Any) -> Any:
    return array.get()


def device_copy(array: Any) -> Any:
    return array.copy()
