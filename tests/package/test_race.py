"""`ks.race`, from the installed wheel. No outcome here rests on how fast a call is."""

import ctypes
import math
import os
import sys
import time
from pathlib import Path

import kernelscope as ks
import numba
import numpy as np
import pytest

BRIEF = {"seconds": 0.2}
GAIN_SHADER = """
@group(0) @binding(0) var<storage> src: array<f32>;
@group(0) @binding(1) var<storage, read_write> dst: array<f32>;
struct Job { width: u32, height: u32, gain: f32 }
@group(0) @binding(2) var<uniform> job: Job;
@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) at: vec3u) {
    if at.x < job.width && at.y < job.height {
        dst[at.y * job.width + at.x] = src[at.y * job.width + at.x] * job.gain;
    }
}"""


def triple(photo):
    return photo * 3


def test_functions_and_files_of_every_kind_are_in_one_race(photo):
    gain = 3

    def slow(photo, gain):
        time.sleep(0.0002)
        return photo * gain

    @numba.njit("void(float32[:, :], float32[:, :])")
    def typed(photo, out):
        for y, x in np.ndindex(photo.shape):
            out[y, x] = 3 * photo[y, x]

    Path("gain.wgsl").write_text(GAIN_SHADER)
    Path("gain.c").write_text(
        "void scale(const float *a, float *b, int n) { while (n--) b[n] = 3 * a[n]; }"
    )
    variants = {
        "np.closure, @1": lambda pixels: pixels * gain,
        "slow": slow,
        "typed": typed,
        "shader": "gain.wgsl",
        "c": {"file": "gain.c", "call": "scale(photo, result, width * height)"},
    }
    race = ks.race(variants, {"photo": photo}, reference="slow", params={"gain": 3})
    assert [(row["name"], row["error"]) for row in race.rows()] == [
        (name, None) for name in ["slow", "np.closure, @1", "typed", "shader", "c"]
    ]
    assert race.winner not in {"slow", "shader"}
    assert race["c"].speedup == pytest.approx(
        race["slow"].kernel_ms / race["c"].kernel_ms
    )
    for entry in race.values():
        np.testing.assert_array_equal(entry.output, photo * 3)
        assert entry.psnr == math.inf and entry.name in str(race)
    assert race.to_dict()["schema"] == 1
    race.save("result.md")
    assert sorted(os.listdir()) == ["gain.c", "gain.wgsl", "result.md"]


def test_each_fault_costs_only_its_own_variant(photo):
    answers = {}

    def remembers(photo):
        return answers.setdefault(photo.shape, photo * 3)

    def raises(photo):
        return {}["missing"]

    def in_place(photo):
        photo *= 3
        return photo

    def even_only(photo):
        return photo * (3 if photo.shape[1] % 2 == 0 else 2)

    faults = {
        remembers: "",
        raises: 'return {}["missing"]',
        in_place: "wrote to its input",
        even_only: "odd sizes",
        lambda photo: ctypes.string_at(8): "SIGSEGV",
    }
    race = ks.race([triple, *faults], {"photo": photo})
    first, *others = race.values()
    assert first.passed and race.winner == "triple"
    for entry, words in zip(others, faults.values(), strict=True):
        assert not entry.passed and entry.speedup is None and words in entry.error


def test_a_fault_of_the_reference_is_an_error(photo):
    with pytest.raises(ks.Error, match=r"(?s)test_race.py.*1 / 0.*ZeroDivisionError"):
        ks.race([lambda photo: 1 / 0, triple], {"photo": photo})
    with pytest.raises(ks.Error, match="crashed .Segmentation"):
        ks.race([lambda photo: ctypes.string_at(8), triple], {"photo": photo})


def test_a_budget_admits_an_error_and_the_figures_are_numpys(photo):
    def rounded(steps):
        return lambda photo: np.round(photo * steps) / steps

    variants = {"exact": np.copy, "<b>fine": rounded(256), "rough": rounded(4)}
    race = ks.race(variants, {"photo": photo}, accept={"psnr": 40}, **BRIEF)
    error = race["<b>fine"].output.astype(float) - photo
    assert race["<b>fine"].passed and not race["rough"].passed
    assert race["<b>fine"].psnr == pytest.approx(-10 * np.log10(np.mean(error**2)))
    assert race["<b>fine"].max_error == pytest.approx(abs(error).max())
    page = race._repr_html_()
    assert "<img" in page and "&lt;b&gt;fine" in page and "<b>fine" not in page


@pytest.mark.parametrize(
    ("shape", "dtype", "function"),
    [
        ((1, 3, 40, 56), "float64", lambda x: x[..., ::2, 1:-1] * x[:, :1, ::2, 1:-1]),
        ((40, 56, 3), "uint8", lambda x: np.bincount(x.ravel(), minlength=256)),
        ((40, 56), "uint16", lambda x: {"high": x > 99, "mean": x.mean()}),
        ((2, 5, 20, 20), "int16", lambda x: (x * 2, x.sum(axis=1))),
        ((1000,), "float32", lambda x: np.cumsum(x)),
    ],
)
def test_a_function_gets_the_callers_type_and_layout(shape, dtype, function):
    given = (200 * np.random.default_rng(2).random(shape)).astype(dtype)

    def strict(x):
        assert x.dtype == dtype and x.ndim == len(shape) and x.flags.c_contiguous
        return function(x)

    variants = {
        "plain": function,
        "strict": strict,
        "flipped": lambda x: function(199 - x),
    }
    race = ks.race(variants, {"x": given}, **BRIEF)
    assert [entry.passed for entry in race.values()] == [True, True, False]
    assert not race.to_dict()["results"][1]["declined"]
    np.testing.assert_equal(race["strict"].output, function(given))


def test_a_data_set_is_judged_on_each_item(photo):
    items = [
        {"photo": photo[:rows], "scale": np.float32([rows])} for rows in (48, 21, 33)
    ]
    variants = {
        "right": lambda photo, scale: photo[::2] / scale,
        "wrong": lambda photo, scale: photo[::2] / (scale + (scale == 21)),
    }
    race = ks.race(variants, items, **BRIEF)
    assert [frame["height"] for frame in race["right"].frames] == [48, 21, 33]
    assert "inputs[1]" in race["wrong"].error
    np.testing.assert_array_equal(race["right"].output_on(2), photo[:33:2] / 33)


def test_a_source_and_an_experiment_are_the_command_lines():
    def box(image, radius):
        side = 2 * radius + 1
        padded = np.pad(image, radius, "edge")
        return np.lib.stride_tricks.sliding_window_view(padded, (side, side)).sum(
            (2, 3)
        )

    settings = {"experiment": "stencil", "size": "64x48", "params": {"radius": 2}}
    race = ks.race(["cpu-simd", box], **settings, **BRIEF)
    assert race["box"].passed and race["box"].output.shape == (48, 64)

    np.save(
        "clip.npy", np.random.default_rng(3).integers(0, 256, (3, 20, 30, 3), np.uint8)
    )
    race = ks.race([np.invert, lambda rgb: 255 - rgb], source="clip.npy", **BRIEF)
    assert [frame["passed"] for frame in race["lambda"].frames] == [True] * 3
    np.testing.assert_array_equal(race["lambda"].output, ~np.load("clip.npy")[0])


def test_a_buffer_of_one_size_needs_inputs_that_do_not_vary(photo):
    buffer = np.empty_like(photo)
    variants = [triple, lambda photo: np.multiply(photo, 3, out=buffer)]
    assert not ks.race(variants, {"photo": photo}, **BRIEF)["lambda"].passed
    assert ks.race(variants, {"photo": photo}, vary=False, **BRIEF)["lambda"].passed


def test_arrays_on_a_device_get_their_transfers(photo, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent / "stand_in")
    import cupy

    def on_device(photo):
        assert isinstance(photo, cupy.ndarray)
        return photo * 3

    race = ks.race([triple, ks.using("cupy", on_device)], {"photo": photo}, **BRIEF)
    result = race.to_dict()["results"][1]
    assert race["on_device"].passed and result["device"] == "Stand-in"
    assert result["total_ms"]["median"] > result["kernel_ms"]["median"]


def test_functions_and_files_race_on_other_machines(photo, tmp_path):
    Path("gain.wgsl").write_text(GAIN_SHADER)
    far = f"exec:env -C / PATH={Path(sys.executable).parent} XDG_CACHE_HOME={tmp_path}"
    variants = [triple, "gain.wgsl", lambda photo: photo + photo * 2]
    settings = {"params": {"gain": 3}, "on": [far, "local", "exec:false"], **BRIEF}
    race = ks.race(variants, {"photo": photo}, **settings)
    rows = [(row["machine"], row["passed"]) for row in race.rows()]
    assert rows == [(far, True)] * 3 + [("local", True)] * 3
    assert race.on("local")["lambda"].kernel_ms > 0 and "by machine" in str(race)
    with pytest.raises(ks.Error, match="ended at once"):
        race.on("exec:false")
    with pytest.raises(AssertionError, match="negative on exec:env"):
        ks.assert_matches(np.negative, triple, {"photo": photo}, on=far)


@pytest.mark.parametrize(
    ("variants", "inputs", "words"),
    [
        ([lambda photo, gain: photo], {"photo": np.ones((4, 4))}, "needs `gain`"),
        ([triple], {"photo": np.ones(4, complex)}, "complex128"),
        ([triple], {"photo": np.array([2**40])}, "values beyond int32"),
        ([triple], {"photo": np.ones((0, 4))}, "is empty"),
        ([triple], {"my photo": np.ones(4)}, "cannot be called"),
        ([triple], np.ones((4, 4)), "give each array its name"),
        ([triple], [{"x": np.ones(4)}, {"x": np.ones((4, 4))}], r"inputs\[1\]"),
        ([triple, 3], {"photo": np.ones(4)}, "give a function or a file"),
        ([triple, "gone.wgsl"], {"photo": np.ones(4)}, "gone.wgsl"),
        ([], {"photo": np.ones(4)}, "no variants"),
    ],
)
def test_a_mistake_is_named(variants, inputs, words):
    with pytest.raises((TypeError, ValueError, ks.Error), match=words):
        ks.race(variants, inputs)
