"""`interpolate` in Halide.

Scattered loads bind it, so each tile first packs neighbouring texels into words.
A pixel then takes one such load for u8 and two for u16, in place of four.
"""

import halide as hl
from halide_common import GUARD, LANES, ROUND_UP, Kernel, clamped, compile_job, plane

TILE = (128, 32)


def interpolate(bits: int) -> Kernel:
    image = plane(hl.UInt(bits), "image")
    names = ["origin_x", "origin_y", "step_cos", "step_sin"]
    origin_x, origin_y, cos, sin = (hl.Param(hl.Float(32), name) for name in names)
    zero = hl.Param(hl.Int(32), "zero")
    x, y, xi, yi = map(hl.Var, ["x", "y", "xi", "yi"])
    packed, warped = hl.Func("packed"), hl.Func("warped")

    right, bottom = hl.f32(image.width() - 1), hl.f32(image.height() - 1)
    dx, dy = hl.f32(x) - right / 2, hl.f32(y) - bottom / 2
    u = hl.clamp(origin_x - dy * sin + dx * cos, 0, right)
    v = hl.clamp(origin_y + dy * cos + dx * sin, 0, bottom)
    left, top = hl.i32(u), hl.i32(v)
    across, down = u - hl.f32(left), v - hl.f32(top)

    # A tile's inferred bounds may round otherwise than its pixels do. This is 0, but
    # Halide knows only that it lies in -1..1, and so packs a margin.
    margin = (y * zero + 1) % 3 - 1
    word_rows = 16 // bits
    word = hl.u32(0)
    for index in range(2 * word_rows):
        word |= hl.u32(clamped(image, x + index % 2, y + index // 2)) << index * bits
    packed[x, y] = word
    words = [packed[left + margin, top + margin + r] for r in range(2 // word_rows)]
    a, b, c, d = (
        hl.f32(hl.i32((word >> shift) & (2**bits - 1)))
        for word in words
        for shift in range(0, 32, bits)
    )
    upper, lower = a + (b - a) * across, c + (d - c) * across
    warped[x, y] = upper + (lower - upper) * down

    warped.tile(x, y, xi, yi, *TILE, GUARD).vectorize(xi, 2 * LANES).parallel(y)
    packed.compute_at(warped, x).vectorize(x, 2 * LANES, ROUND_UP)
    return Kernel([image, origin_x, origin_y, cos, sin, zero], warped)


if __name__ == "__main__":
    compile_job("interpolate", {f"interpolate_{b}": interpolate(b) for b in (8, 16)})
