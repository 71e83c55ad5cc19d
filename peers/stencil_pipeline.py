"""`stencil` in Halide: sums down the columns of a few rows, then along each row."""

import halide as hl
from halide_common import GUARD, LANES, ROUND_UP, Kernel, clamped, compile_job, plane

# Rows in a task: a multiple of every group's height.
STRIP = 48
# Wide windows add runs of this many columns, which neighbours share.
RUN = 4


def total(terms: list[hl.Expr]) -> hl.Expr:
    """Adds as a tree, so that the additions overlap."""
    half = len(terms) // 2
    return total(terms[:half]) + total(terms[half:]) if half else terms[0]


def stencil(radius: int) -> Kernel:
    image = plane(hl.Float(32), "image")
    x, y, xi, row, group, strip = map(hl.Var, ["x", "y", "xi", "row", "group", "strip"])
    core, columns, runs, out = map(hl.Func, ["core", "columns", "runs", "sum"])
    taps = range(-radius, radius + 1)
    height = 3 if radius == 1 else 4 if radius < 4 else 8

    def down(offsets: list[int]) -> hl.Expr:
        return total([clamped(image, x, group * height + dy) for dy in offsets])

    def column(dx: int) -> hl.Expr:
        return columns[x + dx, y % height, y // height]

    # The rows that all of a group's windows hold are added once.
    shared = list(range(height - 1 - radius, radius + 1))
    own = [[r + dy for dy in taps if r + dy not in shared] for r in range(height)]
    core[x, group] = down(shared)
    columns[x, row, group] = core[x, group] + hl.mux(row, [down(rows) for rows in own])
    run_count = len(taps) // RUN if radius >= RUN else 0
    runs[x, y] = total([column(dx) for dx in range(RUN)])
    out[x, y] = total(
        [runs[x - radius + RUN * index, y] for index in range(run_count)]
        + [column(dx) for dx in taps[RUN * run_count :]]
    )

    out.split(y, strip, y, STRIP, GUARD).split(y, y, row, height, GUARD)
    out.parallel(strip).vectorize(x, 2 * LANES, GUARD)
    columns.compute_at(out, y).bound(row, 0, height).split(x, x, xi, LANES, ROUND_UP)
    columns.reorder(xi, row, x, group).vectorize(xi).unroll(row)
    core.compute_at(columns, x).vectorize(x)
    if run_count:
        runs.compute_at(out, row).vectorize(x, 2 * LANES, ROUND_UP)
    return Kernel([image], out)


if __name__ == "__main__":
    compile_job("stencil", {f"stencil_{r}": stencil(r) for r in range(1, 9)})
