"""Judges the folder of results that the guest of scripts/test-camera hands back."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

# vivid's default pattern: 75% bars.
BARS = [
    (191, 191, 191),
    (191, 191, 0),
    (0, 191, 191),
    (0, 191, 0),
    (191, 0, 191),
    (191, 0, 0),
    (0, 0, 191),
    (0, 0, 0),
]
# Eight-bit YUV is rounded on the way in and out. A wrong matrix or range costs over 10.
YUV = 3
TOLERANCES = (
    dict.fromkeys(["default", "again", "by-name", "half-rate", "after-half-rate"], YUV)
    | dict.fromkeys(["yuyv", "uyvy", "nv12", "i420", "hdmi"], YUV)
    | dict.fromkeys(["bgr", "bgrx", "rgb"], 0)
)
REFUSALS = {
    "busy": "busy",
    "denied": "denied",
    "unplugged": "unplugged",
    "multi-planar": "no camera here can be used",
    "absent": "there is no camera",
}


def ending(results: Path, name: str, status: int, words: str = "") -> Iterator[str]:
    came = int((results / f"{name}.status").read_text())
    message = (results / f"{name}.err").read_text().strip()
    if came != status or words not in message:
        yield f"exit {came} with {message!r}; wanted exit {status} with {words!r}"


def listing(results: Path, name: str) -> Iterator[str]:
    yield from ending(results, name, 0)
    if "meta-cap" not in (results / "nodes").read_text():
        yield "the driver made no metadata node, so leaving it out proves nothing"
    cameras = json.loads((results / f"{name}.out").read_text() or "{}").get(
        "cameras", []
    )
    if (
        len(cameras) != 1
        or "vivid" not in cameras[0]["name"]
        or not cameras[0]["modes"]
    ):
        yield f"wanted vivid alone, with its modes; got {cameras}"


def bars(results: Path, name: str, tolerance: int) -> Iterator[str]:
    yield from ending(results, name, 0)
    path = results / f"{name}.png"
    if not path.exists():
        yield "no picture was written"
        return
    image = Image.open(path).convert("RGB")
    width, height = image.size
    if name == "by-name" and image.size != (640, 360):
        yield f"asked for 640x360, got {width}x{height}"
    for number, wanted in enumerate(BARS):
        # The driver writes text over the upper rows, and chroma is shared at a bar's edges.
        left, right = (width * edge // len(BARS) for edge in (number, number + 1))
        bar = image.crop((left + 4, height * 7 // 8, right - 4, height))
        spans = [(min(band.tobytes()), max(band.tobytes())) for band in bar.split()]
        if any(
            abs(end - level) > tolerance
            for span, level in zip(spans, wanted)
            for end in span
        ):
            yield f"bar {number} spans {spans}; wanted {wanted} within {tolerance}"


def main(results: Path) -> int:
    checks = {name: listing(results, name) for name in ["list", "list-while-streaming"]}
    checks |= {name: ending(results, name, 0) for name in ["grey", "elsewhere"]}
    checks |= {name: bars(results, name, limit) for name, limit in TOLERANCES.items()}
    checks |= {
        name: ending(results, name, 2, words) for name, words in REFUSALS.items()
    }
    failed = False
    for name, check in checks.items():
        faults = list(check)
        print(f"{'FAILED' if faults else 'ok':6} {name}", *faults, sep="\n       ")
        failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: check_colour_bars.py RESULTS")
    sys.exit(main(Path(sys.argv[1])))
