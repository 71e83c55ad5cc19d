"""What the Halide peers share. `JOB_pipeline.py FOLDER` writes objects and headers."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import halide as hl

TARGET = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts)
TARGET = TARGET.with_feature(hl.TargetFeature.NoBoundsQuery)
# The number of 32-bit values in a vector.
LANES: int = TARGET.natural_vector_size(hl.Float(32))
# Outputs may be of any size, and nothing past their end may be written.
GUARD = hl.TailStrategy.GuardWithIf
ROUND_UP = hl.TailStrategy.RoundUp


class Kernel(NamedTuple):
    arguments: list[Any]
    output: hl.Func


def start_at_zero(image: hl.OutputImageParam) -> None:
    """This spares arithmetic on every address."""
    for axis in range(2):
        image.dim(axis).set_min(0)


def plane(element: hl.Type, name: str) -> hl.ImageParam:
    image = hl.ImageParam(element, 2, name)
    start_at_zero(image)
    return image


def clamped(image: hl.ImageParam, x: hl.Expr, y: hl.Expr) -> hl.Expr:
    """Only loops over x are split at the edges: a row's clamp costs nothing."""
    column = hl.clamp(hl.likely(x), 0, image.width() - 1)
    return image[column, hl.clamp(y, 0, image.height() - 1)]


def compile_job(job: str, kernels: Mapping[str, Kernel]) -> None:
    folder = Path(sys.argv[1])
    hl.compile_standalone_runtime(str(folder / "runtime.o"), TARGET)
    target = TARGET.with_feature(hl.TargetFeature.NoRuntime)
    for name, (arguments, output) in kernels.items():
        start_at_zero(output.output_buffers()[0])
        files = {
            hl.OutputFileType.object: str(folder / f"{job}_{name}.o"),
            hl.OutputFileType.c_header: str(folder / f"{name}.h"),
        }
        output.compile_to(files, arguments, name, target)
    includes = "".join(f'#include "{name}.h"\n' for name in kernels)
    (folder / f"{job}-pipelines.h").write_text(includes)
