from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.worlds import follow, metres_off, two_rooms

from hpomdp_localizer import HpomdpError, Localizer
from hpomdp_localizer.grid import compiling
from hpomdp_localizer.grid.lattice import HEADING_STEP, HEADINGS
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.survey import (
    BORDER,
    CODED_RANGES,
    DISTANCE_UNIT,
    UNKNOWN_BIT,
    survey_floor,
)
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.maps.occupancy import FREE, OCCUPIED, UNKNOWN
from hpomdp_localizer.sim.simulator import Lidar, Simulator


def test_the_ranges_of_a_cell_hold_what_a_lidar_at_its_centre_sees():
    model = two_rooms()
    origin, lidar = model.building.floors[0].map.origin, Lidar(beams=HEADINGS, noise=0)
    inside = []
    for cell in model.lattice.at(0, np.array([[1.5, 1.5], [4.0, 2.0], [3.2, 1.2]])):
        x, y = origin.apply(model.lattice.centres(np.array([cell])))[0]
        scan = Simulator(model.building, (x, y, 0.0), lidar=lidar).scan()
        seen = np.roll(scan.ranges, round(scan.angle_min / HEADING_STEP))
        shortest, longest = CODED_RANGES[model.lookup.ranges[cell]]
        inside += list((shortest - 0.05 <= seen) & (seen <= longest + 0.05))
        assert np.median(longest - shortest) < 0.5  # with the depth of the wall
    assert np.mean(inside) > 0.99


def test_the_distance_field_is_euclidean():
    occupied = np.random.default_rng(0).random((40, 60)) < 0.004
    survey = survey_floor(~occupied, occupied, np.where(occupied, -1, 0).astype(np.int16), 0.05)
    metres = survey["distances"][BORDER:-BORDER, BORDER:-BORDER] * DISTANCE_UNIT
    expected = np.minimum(0.05 * ndimage.distance_transform_edt(~occupied), 255 * DISTANCE_UNIT)
    np.testing.assert_allclose(metres, expected, atol=1.5 * DISTANCE_UNIT)  # one bit is a flag


def misses_across(*layers):
    """Metres, at each pixel across the layers east of a room: (occupancy, pixels) each."""
    line = np.concatenate([np.full(count, kind) for kind, count in ((FREE, 20), *layers)])
    pixels = np.pad(np.tile(line, (60, 1)), ((1, 1), (1, 0)), constant_values=OCCUPIED)
    free = pixels == FREE
    survey = survey_floor(free, pixels == OCCUPIED, np.where(free, 0, -1).astype(np.int16), 0.05)
    return survey["distances"][BORDER + 30, BORDER + 21 : -BORDER] * DISTANCE_UNIT


def test_a_grey_rim_is_part_of_its_wall():
    assert misses_across((UNKNOWN, 1), (OCCUPIED, 1), (UNKNOWN, 8))[0] < 0.01


def test_unknown_floor_is_no_wall():
    assert misses_across((UNKNOWN, 8), (FREE, 20), (OCCUPIED, 1))[:8].min() > 0.5


def test_a_ray_may_end_within_a_thick_wall_but_not_deep_in_a_solid_block():
    misses = misses_across((OCCUPIED, 40))
    assert misses[0] < 0.01 < misses[6] < 0.07
    assert misses[30] > 0.5


def test_a_building_past_the_limit_is_refused(monkeypatch):
    building = two_rooms().building
    monkeypatch.setattr(compiling, "MAX_AREA", 10)
    with pytest.raises(HpomdpError, match="m2 of floor; the limit is 10"):
        compiling.compile_building(building)


def test_a_map_whose_walls_are_grey_still_localises():
    drawn = two_rooms().building.floors[0].map
    grey = replace(drawn, pixels=np.where(drawn.free, drawn.pixels, UNKNOWN).astype(np.int8))
    shot = Simulator(drawn, (4.0, 1.0, 2.0)).frame()
    [(_, estimate)] = follow(Localizer(GridModel(building_from_map(grey))), [shot])
    assert estimate.localized
    assert metres_off(shot, estimate) < 0.05


def test_a_ray_that_leaves_the_image_may_be_of_any_length():
    occupied = np.zeros((40, 40), bool)
    occupied[:, -1] = True
    survey = survey_floor(~occupied, occupied, np.where(occupied, -1, 0).astype(np.int16), 0.05)
    [middle] = survey["ranges"][(survey["sites"] == 4).all(axis=1)]
    east, west = middle[1, [0, HEADINGS // 2]]
    assert CODED_RANGES[east] < 1.2
    assert (east & UNKNOWN_BIT, west & UNKNOWN_BIT) == (0, UNKNOWN_BIT)
