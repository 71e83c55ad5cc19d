"""`motion` in Halide: an exhaustive search, with neighbouring blocks in the lanes."""

from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import halide as hl
import numpy as np
from halide_common import GUARD, LANES, ROUND_UP, TARGET, plane, start_at_zero

fidelity = "exact"
call: Callable[[], None]

# The SAD instruction adds this many bytes into each lane.
SLICE = 8
# Values of dy at once: their sums fit in registers, and it divides the default 33.
BATCH = 11
MOST_RANGE = 32


def pack(sad: hl.Expr, dx: hl.Expr, dy: hl.Expr) -> hl.Expr:
    """A key whose order is the tie rule's."""
    length = hl.abs(dx) + hl.abs(dy)
    return sad << 16 | length << 8 | hl.u32(dy + MOST_RANGE) << 1 | hl.u32(dx > 0)


def unpack(key: hl.Expr) -> tuple[hl.Expr, hl.Expr]:
    """The vector, as two i32 in one word, and the SAD."""
    dy = hl.i32((key >> 1) & 127) - MOST_RANGE
    across = hl.i32((key >> 8) & 255) - hl.i32(hl.abs(dy))
    dx = hl.select((key & 1) == 1, across, -across)
    return hl.u64(hl.u32(dx)) | hl.u64(hl.u32(dy)) << 32, key >> 16


@cache
def pipeline(block: int) -> hl.Callable:
    inputs = [plane(hl.UInt(8), name) for name in ("current", "previous")]
    reach = hl.Param(hl.Int(32), "reach")
    x, y, xi, dx, step, batch = map(hl.Var, ["x", "y", "xi", "dx", "step", "batch"])
    part, best, out = map(hl.Func, ["part", "best", "out"])
    current, previous = (hl.BoundaryConditions.repeat_edge(each) for each in inputs)

    pixel = hl.RDom([(0, SLICE), (0, block)])
    column, row = x * SLICE + pixel.x, y * block + pixel.y
    moved = previous[column + dx, row + batch * BATCH + step - reach]
    # u64 is the instruction's own width. With narrower sums, Halide 21 miscompiles the
    # update: it drops the running total.
    part[x, step, dx, batch, y] = hl.u64(0)
    part[x, step, dx, batch, y] += hl.u64(hl.absd(current[column, row], moved))

    search = hl.RDom([(-reach, 2 * reach + 1), (0, (2 * reach + BATCH) // BATCH)])
    slices, worst = block // SLICE, hl.UInt(32).max()

    def key(k: int) -> hl.Expr:
        dy = search.y * BATCH + k - reach
        sad = sum(part[slices * x + i, k, search.x, search.y, y] for i in range(slices))
        left, top = x * block + search.x, y * block + dy
        allowed = (left >= 0) & (left <= inputs[0].width() - block)
        allowed &= (top >= 0) & (top <= inputs[0].height() - block) & (dy <= reach)
        return hl.select(allowed, pack(hl.u32(sad), search.x, dy), worst)

    best[x, y] = worst
    best[x, y] = hl.min(best[x, y], *map(key, range(BATCH)))
    out[x, y] = unpack(best[x, y])

    out.split(x, x, xi, LANES, GUARD).vectorize(xi).parallel(y)
    best.compute_at(out, x).bound_extent(x, LANES).vectorize(x)
    best.update().reorder(x, search.x, search.y).vectorize(x)
    part.compute_at(best, search.x).vectorize(x).unroll(step)
    # A reduction within the vector is what Halide turns into the SAD instruction.
    adding = part.update().split(x, x, xi, LANES // 2)
    adding.reorder(pixel.x, xi, step, pixel.y, x)
    adding.atomic().vectorize(pixel.x).vectorize(xi).unroll(step).unroll(x)
    # Padded copies keep the clamps out of the search.
    for frame in (current, previous):
        frame.compute_at(out, y).vectorize(hl._0, 4 * LANES, ROUND_UP)
    start_at_zero(out.output_buffers()[0])
    return out.compile_to_callable([*inputs, reach], TARGET)


def wrap(array: Any) -> hl.Buffer:
    """Shares the array's memory. Halide refuses a read-only one, even as an input."""
    writable = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    return hl.Buffer(np.asarray(SimpleNamespace(__array_interface__=writable)))


def setup(
    current: Any, previous: Any, block: int, range: int, vectors: Any, sad: Any
) -> None:
    global call
    if sad.size == 0:
        call = lambda: None
        return
    # Halide does not take np.uint64 where that is a C long.
    outputs = hl.Buffer(vectors.view(np.ulonglong)[..., 0]), hl.Buffer(sad)
    call = partial(pipeline(block), wrap(current), wrap(previous), range, *outputs)


def run() -> None:
    call()
