#!/usr/bin/env python3
"""Times PSNR and SSIM over a clip beside scikit-image and ffmpeg, and follows memory.

Usage: scripts/time_clips.py BINARY CLIP, on Linux, with a release build, ffmpeg and
scikit-image. It prints the tables of docs/results/clips.md.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

WIDTH, HEIGHT = 1920, 1080
FRAMES = 1000
# scikit-image would take minutes over all of them.
FRAMES_WITH_SSIM = 60
REPEATS = 3

MANIFEST = """format = 1
reference = "input:truth"
inputs = { y = "y-u8", truth = "y-u8" }
outputs.out = "u8"
variants.copy = "copy.c"
"""
COPY = """#include <string.h>
#include "kernelscope.h"
uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }
int32_t kernelscope_run(ks_job *job) {
    const ks_array *y = job->inputs;
    memcpy(job->outputs->data, y->data, y->shape[0] * y->shape[1]);
    return 0;
}
"""


def run(*words: str) -> None:
    subprocess.run(words, stdout=subprocess.DEVNULL, check=True)


def peak_memory(*words: str) -> float:
    """In MB. The figure that `wait4` gives would start at this process's own."""
    child = subprocess.Popen(words, stdout=subprocess.DEVNULL)
    peak = 0
    while child.poll() is None:
        status = Path(f"/proc/{child.pid}/status").read_text()
        peak = max([peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
        time.sleep(0.02)
    if child.returncode:
        raise SystemExit(f"{words} failed")
    return peak / 1024


def ffmpeg(line: str) -> None:
    run("ffmpeg", "-v", "error", "-y", *line.split())


def ours(binary: str, kind: str, frames: int, measures: str) -> None:
    sources = f"--source rough.{kind} --input truth=fine.{kind}"
    line = f"check . --allow-native {sources} --frames 0..{frames - 1}"
    run(binary, *line.split(), "--measures", measures)


def with_scikit_image(*, is_gaussian: bool) -> None:
    with open("rough.y4m", "rb") as rough, open("fine.y4m", "rb") as fine:
        files = (rough, fine)
        for file in files:
            file.readline()
        for _ in range(FRAMES_WITH_SSIM):
            frames = [
                file.readline() and file.read(WIDTH * HEIGHT * 3 // 2) for file in files
            ]
            got, want = (
                np.frombuffer(frame, np.uint8, WIDTH * HEIGHT).reshape(HEIGHT, WIDTH)
                for frame in frames
            )
            peak_signal_noise_ratio(want, got)  # type: ignore[no-untyped-call]
            structural_similarity(  # type: ignore[no-untyped-call]
                got,
                want,
                gaussian_weights=is_gaussian,
                use_sample_covariance=not is_gaussian,
            )


def race(title: str, own: Callable[[], object], peer: Callable[[], object]) -> None:
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(REPEATS):
        for side, work in zip(times, (own, peer), strict=True):
            start = time.perf_counter()
            work()
            side.append(time.perf_counter() - start)
    own_time, peer_time = map(statistics.median, times)
    figures = f"{own_time:.2f} | {peer_time:.2f} | {peer_time / own_time:.2f}×"
    print(f"| {title} | {figures} |", flush=True)


def main() -> None:
    binary, clip = (str(Path(word).resolve()) for word in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("experiment.toml").write_text(MANIFEST)
        Path("copy.c").write_text(COPY)
        Path("clip").symlink_to(clip)
        encode = "-pix_fmt yuv420p -c:v libx264 -preset veryfast"
        looped = "-stream_loop -1 -i clip"
        ffmpeg(f"{looped} -s {WIDTH}x{HEIGHT} -frames:v {FRAMES} {encode} fine.mp4")
        ffmpeg(f"-i fine.mp4 {encode} -crf 32 rough.mp4")
        for name in ("fine", "rough"):
            ffmpeg(f"-i {name}.mp4 {name}.y4m")

        print("| | `check`, s | The peer, s | Speed-up |\n|---|--:|--:|--:|")
        for window, is_gaussian in (("Gaussian", True), ("default", False)):
            race(
                f"PSNR and SSIM of {FRAMES_WITH_SSIM} frames of y4m;"
                f" scikit-image with its {window} window",
                partial(ours, binary, "y4m", FRAMES_WITH_SSIM, "psnr,ssim"),
                partial(with_scikit_image, is_gaussian=is_gaussian),
            )
        for kind, name in (("y4m", "y4m"), ("mp4", "H.264")):
            filtered = f"-i rough.{kind} -i fine.{kind} -lavfi psnr -f null -"
            race(
                f"PSNR of {FRAMES} frames of {name}; ffmpeg's `psnr` filter",
                partial(ours, binary, kind, FRAMES, "psnr"),
                partial(ffmpeg, filtered),
            )

        print("\n| Frames at 640×360 | Peak memory of `bench`, MB |\n|--:|--:|")
        ffmpeg(f"{looped} -s 640x360 -frames:v 5000 {encode} long.mp4")
        for frames in (50, 500, 5000):
            line = "bench stencil --variants cpu-bound,cpu-simd --source long.mp4"
            peak = peak_memory(binary, *line.split(), "--frames", f"0..{frames - 1}")
            print(f"| {frames} | {peak:.0f} |")


if __name__ == "__main__":
    main()
