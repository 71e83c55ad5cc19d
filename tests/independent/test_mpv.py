"""Holds mpv's user shaders to libplacebo, which ffmpeg runs on a Vulkan device."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

BINARY = Path(os.environ.get("KERNELSCOPE_BINARY", "target/release/kernelscope"))
PHOTO = Path(__file__).resolve().parents[1] / "fixtures/astronaut.jpg"
WIDTH, HEIGHT = 96, 64

MANIFEST = """
format = 1
reference = "theirs"
inputs.small = "luma-u8"
outputs.large = { type = "u8", shape = ["2 * height", "2 * width"] }
variants.theirs = "shader.glsl"
"""
# Edges go into two channels, a compute pass doubles them, and a table mixes them in.
SHADER = """
//!HOOK LUMA
//!BIND HOOKED
//!SAVE edges
//!COMPONENTS 2
vec4 hook() {
    float across = LUMA_texOff(vec2(1, 0)).x - LUMA_texOff(vec2(-1, 0)).x;
    return vec4(across, HOOKED_texOff(vec2(0, 1)).x - HOOKED_texOff(0).x, 0, 1);
}

//!HOOK LUMA
//!BIND edges
//!SAVE doubled
//!WIDTH LUMA.w 2 *
//!HEIGHT LUMA.h 2 *
//!COMPONENTS 2
//!COMPUTE 16 8
void hook() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    imageStore(out_image, at, edges_tex(edges_map(at)));
}

//!HOOK LUMA
//!BIND HOOKED
//!WHEN OUTPUT.w LUMA.w / 3 >
vec4 hook() { return vec4(0); }

//!HOOK LUMA
//!BIND HOOKED
//!BIND doubled
//!BIND weights
//!WIDTH doubled.w
//!HEIGHT doubled.h
vec4 hook() {
    vec2 by = texture(weights, HOOKED_pos).xy;
    float edge = dot(by, doubled_tex(doubled_pos).xy);
    return vec4(HOOKED_tex(HOOKED_pos).x + edge, 0, 0, 1);
}

//!TEXTURE weights
//!SIZE 2 1
//!FORMAT rg32f
//!FILTER NEAREST
0000803e000000bf0000803f0000003f
"""


class Libplacebo(unittest.TestCase):
    def test_a_shader_of_several_passes_gives_the_same_picture(self):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "experiment.toml").write_text(MANIFEST)
            (folder / "shader.glsl").write_text(SHADER)
            run = [BINARY.resolve(), "run", ".", "--variant", "theirs", "--out", "."]
            run += ["--source", PHOTO, "--size", f"{WIDTH}x{HEIGHT}"]
            subprocess.run(run, cwd=folder, check=True)
            small, large = (np.load(folder / f"{n}.npy") for n in ("small", "large"))
            height, width = small.shape
            player = (
                "ffmpeg -v error -init_hw_device vulkan -f rawvideo -pix_fmt gray"
                f" -s {width}x{height} -color_range pc -i - -vf hwupload,libplacebo="
                f"w={2 * width}:h={2 * height}:custom_shader_path=shader.glsl"
                ":dithering=-1,hwdownload,format=gray -f rawvideo -"
            )
            theirs = subprocess.run(
                player.split(),
                input=small.tobytes(),
                cwd=folder,
                stdout=subprocess.PIPE,
                check=True,
            ).stdout
        want = np.frombuffer(theirs, np.uint8).reshape(large.shape)
        self.assertLessEqual(np.abs(large.astype(int) - want).max(), 1)
