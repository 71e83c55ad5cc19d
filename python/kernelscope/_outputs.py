"""States a job's outputs in a manifest's terms, from what the reference gives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ._inputs import Shapes, frame_of
from ._trial import Sample

RATIOS = [(1, 1), (2, 1), (1, 2), (3, 1), (1, 3), (4, 1), (1, 4), (8, 1), (1, 8)]
RATIOS += [(1, 16), (1, 32), (3, 2), (2, 3), (3, 4), (4, 3), (5, 1), (1, 5), (1, 10)]
# What rounding may cost a float, as a share of its scale.
ROUNDING = {"float16": 2e-3, "bfloat16": 2e-2}
USUAL_ROUNDING = 1e-4

# The inputs' shapes in one call, and the outputs that it gave.
Observation = tuple[Shapes, dict[str, Sample]]


def constants(shapes: Shapes, has_pictures: bool) -> dict[str, int]:
    """Those that a manifest's shapes may use."""
    found = dict(zip(("height", "width"), frame_of(shapes))) if has_pictures else {}
    for name, shape in shapes.items():
        if len(shape) > 1:
            found.update({f"{name}_height": shape[0], f"{name}_width": shape[1]})
        found[f"{name}_length"] = math.prod(shape)
    return found


def expression(lengths: Sequence[int], names: Sequence[dict[str, int]]) -> str | None:
    """One that gives each of these lengths when it is rounded up, as the engine does."""
    if len(set(lengths)) == 1:
        return str(lengths[0])
    for times, over in RATIOS:
        for name in names[0]:
            # Each length admits this offset, and those less than `over` below it.
            most = [over * n - times * known[name] for n, known in zip(lengths, names)]
            if max(most) - min(most) < over:
                offset = min(most)
                scaled = name if times == 1 else f"{times} * {name}"
                moved = f"({scaled} {'+' if offset > 0 else '-'} {abs(offset)})"
                return (moved if offset else scaled) + (
                    f" / {over}" if over > 1 else ""
                )
    return None


def scale(samples: Sequence[Sample]) -> dict[str, float]:
    """An integer must be right. A float may be off by rounding, in its own scale."""
    form = samples[0].form
    magnitude = max(each.magnitude for each in samples)
    if "float" not in form.dtype:
        return {"peak": 1} if form.dtype == "bool" else {}
    rounding = ROUNDING.get(form.dtype, USUAL_ROUNDING)
    if magnitude == 0 or 1 / 64 <= magnitude <= 16:
        return {"tolerance": rounding}
    peak = 255 if 128 <= magnitude <= 255 else magnitude
    return {"peak": peak, "tolerance": rounding * peak}


def entries(seen: Sequence[Observation], has_pictures: bool) -> dict[str, Any] | None:
    """The manifest's table, or None if no rule gives some output's shape."""
    names = [constants(shapes, has_pictures) for shapes, _ in seen]
    table = {}
    for name, (form, first, _) in seen[0][1].items():
        samples = [outputs[name] for _, outputs in seen]
        if any(len(each.shape) != len(first) for each in samples):
            return None
        lengths = zip(*(each.shape[:2] for each in samples))
        shape = [expression(each, names) for each in lengths]
        if None in shape:
            return None
        table[name] = {"type": form.kind(first), "shape": shape, **scale(samples)}
    return table
