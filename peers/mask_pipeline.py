"""`mask` in Halide: one pass, bound by memory."""

import halide as hl
from halide_common import GUARD, LANES, Kernel, compile_job, plane

STRIP = 64


def mask() -> Kernel:
    image, background = plane(hl.UInt(32), "image"), plane(hl.Float(32), "background")
    threshold, fill = hl.Param(hl.Float(32), "threshold"), hl.Param(hl.UInt(32), "fill")
    x, y, strip = hl.Var("x"), hl.Var("y"), hl.Var("strip")
    masked = hl.Func("masked")
    # Without strict_float, Halide may assume that there is no NaN.
    keep = hl.strict_float(background[x, y] < threshold)
    masked[x, y] = hl.select(keep, image[x, y], fill)

    masked.split(y, strip, y, STRIP, GUARD).parallel(strip)
    masked.vectorize(x, 4 * LANES, GUARD)
    return Kernel([image, background, threshold, fill], masked)


if __name__ == "__main__":
    compile_job("mask", {"mask": mask()})
