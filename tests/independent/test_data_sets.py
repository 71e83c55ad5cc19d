"""Holds a table of upscalers over a folder to scikit-image, computed as papers do."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

BINARY = Path(os.environ.get("KERNELSCOPE_BINARY", "target/release/kernelscope"))
PHOTO = Path(__file__).resolve().parents[1] / "fixtures/astronaut.jpg"
FILTERS = {"nearest": Image.NEAREST, "bicubic": Image.BICUBIC}
SCALE = 3

MANIFEST = f"""
format = 1
reference = "input:truth"
inputs = {{ low = "rgb-u8", truth = "rgb-u8" }}
variants = {{ nearest = "up.py@FILTER=0", bicubic = "up.py@FILTER=3" }}
[outputs.big]
type = "rgb-u8"
shape = ["{SCALE} * height", "{SCALE} * width"]
margin = {SCALE}
judge = "luma"
"""
KERNEL = f"""
import numpy as np
from PIL import Image
FILTER = 0
def run(low):
    size = ({SCALE} * low.shape[1], {SCALE} * low.shape[0])
    return np.asarray(Image.fromarray(low).resize(size, FILTER))
"""


def scores(got, want):
    got, want = (
        rgb2ycbcr(np.asarray(each))[SCALE:-SCALE, SCALE:-SCALE, 0]
        for each in (got, want)
    )
    ssim = structural_similarity(
        got, want, data_range=255, gaussian_weights=True, use_sample_covariance=False
    )
    return peak_signal_noise_ratio(want, got, data_range=255), ssim


class DataSets(unittest.TestCase):
    def test_a_table_of_upscalers(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "experiment.toml").write_text(MANIFEST)
        (folder / "up.py").write_text(KERNEL)
        pairs = []
        for index, size in enumerate([(40, 30), (33, 41), (25, 25)]):
            high = Image.open(PHOTO).resize([SCALE * side for side in size])
            pairs.append((high.resize(size, Image.BICUBIC), high))
            for name, picture in zip(("low", "high"), pairs[-1], strict=True):
                (folder / name).mkdir(exist_ok=True)
                picture.save(folder / name / f"{index}.png")
        line = "bench . --allow-native --source low --input truth=high --seconds 0.5"
        command = [BINARY.resolve(), *line.split(), "--json", "r.json"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        report = json.loads((folder / "r.json").read_text())

        self.assertEqual([each["variant"] for each in report["results"]], [*FILTERS])
        for result in report["results"]:
            how = FILTERS[result["variant"]]
            wanted = [scores(low.resize(high.size, how), high) for low, high in pairs]
            got = [(frame["psnr"], frame["ssim"]) for frame in result["frames"]]
            np.testing.assert_allclose(got, wanted, rtol=1e-6)
            means = [result["accuracy"][key] for key in ("mean_psnr", "mean_ssim")]
            np.testing.assert_allclose(means, np.mean(wanted, axis=0), rtol=1e-6)
        self.assertIn("bicubic", report["races"][0]["answer"]["front"][-1])
