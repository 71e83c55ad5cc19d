"""Holds SSIM to scikit-image and FLIP to NVIDIA's own evaluator.

A C variant changes the frame in a known way. `run` saves its output, and `bench` measures it.
"""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import flip_evaluator
import numpy as np
from PIL import Image
from skimage.metrics import structural_similarity

BINARY = Path(os.environ.get("KERNELSCOPE_BINARY", "target/release/kernelscope"))
ROOT = Path(__file__).resolve().parents[2]

# Each pixel becomes its left neighbour, in any type.
SHIFT = """
#include <string.h>
#include "kernelscope.h"
uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }
int32_t kernelscope_run(ks_job *job) {
    const ks_array *in = ks_input(job, "photo");
    size_t pixel = in->shape[2] * (in->dtype == KS_U8 ? 1 : in->dtype == KS_F32 ? 4 : 2);
    size_t row = in->shape[1] * pixel;
    for (size_t y = 0; y < in->shape[0]; y++) {
        char *from = (char *)in->data + y * row, *to = (char *)ks_output(job, "out")->data + y * row;
        memcpy(to, from, pixel);
        memcpy(to + pixel, from, row - pixel);
    }
    return 0;
}
"""


def measured(kind, source):
    """The frame, the variant's output, and the accuracy that `bench` reports."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "shift.c").write_text(SHIFT)
        (folder / "experiment.toml").write_text(
            f"format = 1\nreference = 'input:photo'\ninputs.photo = '{kind}'\n"
            f"outputs.out = '{kind}'\nvariants.shift = 'shift.so'"
        )
        np.save(folder / "source.npy", source)
        flags = [".", "--allow-native", "--source", "source.npy"]
        compiler = ["cc", "-O2", "-shared", "-fPIC", f"-I{ROOT}/assets"]
        for command in [
            [*compiler, "shift.c", "-o", "shift.so"],
            [BINARY.resolve(), "run", *flags, "--variant", "shift", "--out", "o"],
            [BINARY.resolve(), "bench", *flags, "--seconds=0.1", "--json=r.json"],
        ]:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        result = json.loads((folder / "r.json").read_text())["results"][0]
        want, got = (np.load(folder / "o" / f"{name}.npy") for name in ["photo", "out"])
        return want, got, result["accuracy"]


def as_rgb(array, peak):
    rgb = np.dstack([array] * 3) if array.ndim == 2 else array[..., :3]
    return np.ascontiguousarray(rgb.astype(np.float32) / peak)


class Perception(unittest.TestCase):
    photo = np.asarray(Image.open(ROOT / "tests/fixtures/astronaut.jpg"))[:171, 20:223]

    def test_pictures_of_each_type(self):
        for kind, peak in [
            ("luma-u8", 255),
            ("rgb-u8", 255),
            ("rgba-u8", 255),
            ("rgb-u16", 65535),
            ("luma-f32", 1),
            ("rgb-f16", 1),
        ]:
            with self.subTest(kind):
                want, got, accuracy = measured(kind, self.photo)
                if kind == "rgba-u8":
                    # An opaque alpha is left out.
                    want, got = want[..., :3], got[..., :3]
                ssim = structural_similarity(
                    want.astype(np.float64),
                    got.astype(np.float64),
                    data_range=peak,
                    gaussian_weights=True,
                    sigma=1.5,
                    use_sample_covariance=False,
                    channel_axis=2 if want.ndim == 3 else None,
                )
                pictures = as_rgb(want, peak), as_rgb(got, peak)
                flip = flip_evaluator.evaluate(*pictures, "LDR")[1]
                self.assertLess(ssim, 0.95)
                self.assertAlmostEqual(accuracy["ssim"], ssim, delta=1e-6)
                self.assertAlmostEqual(accuracy["flip"], flip, delta=1e-5)

    def test_light_beyond_a_screen_gets_the_hdr_form(self):
        light = (self.photo.astype(np.float32) / 255) ** 6 * 5 + 0.01
        want, got, accuracy = measured("rgb-f32", light)
        flip = flip_evaluator.evaluate(as_rgb(want, 1), as_rgb(got, 1), "HDR")[1]
        self.assertGreater(want.max(), 2)
        self.assertAlmostEqual(accuracy["flip"], flip, delta=1e-4)


if __name__ == "__main__":
    unittest.main()
