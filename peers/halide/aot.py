"""Compiles pipelines for this host: `JOB.py FOLDER` writes objects and headers."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import halide as hl

TARGET = hl.get_host_target()
# The number of 32-bit values in a vector.
LANES: int = TARGET.natural_vector_size(hl.Float(32))
# Outputs may be of any size, and nothing past their end may be written.
GUARD = hl.TailStrategy.GuardWithIf
ROUND_UP = hl.TailStrategy.RoundUp


class Kernel(NamedTuple):
    arguments: list[Any]
    output: hl.Func


def plane(element: hl.Type, name: str) -> hl.ImageParam:
    """An input that starts at (0, 0), which spares arithmetic on every address."""
    image = hl.ImageParam(element, 2, name)
    for axis in range(2):
        image.dim(axis).set_min(0)
    return image


def clamped(image: hl.ImageParam, x: hl.Expr, y: hl.Expr) -> hl.Expr:
    """Only loops over x are split at the edges: a row's clamp costs nothing."""
    column = hl.clamp(hl.likely(x), 0, image.width() - 1)
    return image[column, hl.clamp(y, 0, image.height() - 1)]


def compile_job(job: str, kernels: Mapping[str, Kernel]) -> None:
    folder = Path(sys.argv[1])
    target = TARGET.with_feature(hl.TargetFeature.NoAsserts)
    target = target.with_feature(hl.TargetFeature.NoBoundsQuery)
    hl.compile_standalone_runtime(str(folder / f"{job}_runtime.o"), target)
    target = target.with_feature(hl.TargetFeature.NoRuntime)
    for name, (arguments, output) in kernels.items():
        for axis in range(2):
            output.output_buffers()[0].dim(axis).set_min(0)
        files = {
            hl.OutputFileType.object: str(folder / f"{job}_{name}.o"),
            hl.OutputFileType.c_header: str(folder / f"{name}.h"),
        }
        output.compile_to(files, arguments, name, target)
    includes = "".join(f'#include "{name}.h"\n' for name in kernels)
    (folder / f"{job}-pipelines.h").write_text(includes)
