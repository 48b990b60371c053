import numpy as np
import pytest
from support.worlds import office

from hpomdp_localizer import HpomdpError
from hpomdp_localizer.grid.sensors.fingerprint import Fingerprint

PATCHES = np.array([[0, 5, 4], [0, 5, 20]])  # 16 m apart, in the south corridor
WEST, EAST, NORTH = np.array([[4.5, 5.5], [20.5, 5.5], [12.0, 14.0]])


def heard(west, east):
    """From the readings, (n, channels), of two patches."""
    moments = [
        [(~np.isnan(readings)).sum(0), np.nansum(readings, 0), np.nansum(readings**2, 0)]
        for readings in (west, east)
    ]
    return Fingerprint(office().lattice, PATCHES, np.array(moments, float))


def scores(fingerprint, reading):
    """In the west, in the east, and where nothing was heard."""
    zones = fingerprint.zones[office().lattice.at(0, np.array([WEST, EAST, NORTH]))]
    return fingerprint.log_likelihoods(reading)[zones]


@pytest.fixture
def readings():
    return np.random.default_rng(0).normal([[[-40, -70]], [[-70, -40]]], 2, (2, 20, 2))


def test_a_reading_favours_its_patch_and_rules_out_no_place(readings):
    west, east, unheard = scores(heard(*readings), [-41, -69])
    assert west > unheard > east > -5


def test_a_reading_like_none_before_favours_floor_that_was_never_visited(readings):
    assert scores(heard(*readings), [-55, -55]).argmax() == 2


def test_units_and_offsets_do_not_matter(readings):
    in_teslas = heard(*(readings * 1e-7 + 5e-5))
    expected = scores(heard(*readings), [-45, -66])
    np.testing.assert_allclose(
        scores(in_teslas, np.array([-45, -66]) * 1e-7 + 5e-5), expected, atol=1e-4
    )


def test_missing_constant_and_silent_channels_say_nothing(readings):
    padded = np.concatenate([readings, np.broadcast_to([7.1, np.nan], (2, 20, 2))], axis=2)
    expected = scores(heard(*readings[..., :1]), [-45])
    np.testing.assert_allclose(scores(heard(*padded), [-45, np.inf, 9, 3]), expected, 1e-6, 1e-9)


@pytest.mark.parametrize("reading", [[1.0], [1.0, 2.0, 3.0], "strong", None])
def test_a_reading_of_the_wrong_shape_is_refused(readings, reading):
    with pytest.raises(HpomdpError, match="must be 2 number"):
        heard(*readings).check(reading)
