"""The functions for pytest."""

import time

import kernelscope as ks
import numpy as np
import pytest


def dim(photo):
    return photo / 2


def with_a_spot(photo):
    return np.where(photo == np.float32(0.7654321), 0, photo / 2)


def slow(photo):
    time.sleep(0.002)
    return photo / 2


@pytest.mark.parametrize("assertion", [ks.assert_no_worse, ks.assert_matches])
def test_a_failure_names_the_frame_and_the_pixel(assertion, photo):
    spotted = photo.copy()
    spotted[7, 30] = 0.7654321
    with pytest.raises(AssertionError, match=r"\(30, 7\) of frame 1") as failure:
        assertion(dim, with_a_spot, [{"photo": photo}, {"photo": spotted}])
    assert not isinstance(failure.value, ks.CannotTell)


def test_a_slower_version_fails_and_a_quicker_one_passes(photo):
    with pytest.raises(
        AssertionError, match="FAIL: new is worse: its kernel is .* slower"
    ):
        ks.assert_no_worse(dim, slow, {"photo": photo})
    assert ks.assert_no_worse(slow, dim, {"photo": photo})["new"].verdict == "faster"


def test_rounding_is_allowed_in_the_scale_of_the_data(photo):
    for scale in (1, 1e-6, 1e6):
        inputs = {"photo": photo * np.float32(scale)}
        ks.assert_matches(lambda photo: photo / 6 * 3, dim, inputs)
        with pytest.raises(AssertionError):
            ks.assert_matches(lambda photo: photo / 2.01, dim, inputs)


def test_params_reach_a_bare_wrapper_and_a_misspelt_one_is_refused(photo):
    def wrapper(*photo, **keywords):
        return np.multiply(*photo, keywords["gain"])

    def scaled(photo, gain=1):
        return photo * gain

    ks.assert_matches(wrapper, scaled, {"photo": photo}, params={"gain": 3})
    with pytest.raises(TypeError, match="gian"):
        ks.assert_matches(np.copy, scaled, {"photo": photo}, params={"gian": 3})
