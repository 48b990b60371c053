"""The scale of a map is found where far surfaces show it, and is otherwise left alone."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage
from support.worlds import assert_tracked, bare_corridor, building_of, follow

from hpomdp_localizer import Localizer, Pose
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.maps.occupancy import OCCUPIED
from hpomdp_localizer.robot.candidate import Candidate
from hpomdp_localizer.robot.integrity import RATES
from hpomdp_localizer.robot.map_scale import rescaled
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.robot.tracking import MAP_ERROR, Track
from hpomdp_localizer.sim.changes import stretched
from hpomdp_localizer.sim.plan import Box, enclosure
from hpomdp_localizer.sim.simulator import Lidar, Simulator


@cache
def hall():
    return GridModel(building_of(*enclosure(24, 16), Box(0, 0, 3, 4), Box(15, 12, 16, 13)))


@pytest.mark.parametrize("scale", [0.965, 0.978, 1.0, 1.02, 1.04])
def test_a_robot_in_a_hall_is_where_its_stretched_map_has_it(scale):
    world = stretched(hall().building.floors[0].map, scale)
    simulator = Simulator(world, (6 * scale, 5 * scale, 0), lidar=Lidar(range_max=25), period=0.2)
    localizer = Localizer(hall())
    localizer.reset((6.0, 5.0, 0.0))
    shots = simulator.go_to(14, 5)
    on_map = (s._replace(pose=Pose(s.pose.x / scale, s.pose.y / scale, s.pose.yaw)) for s in shots)
    assert_tracked(follow(localizer, on_map), 0.08)


def test_walls_that_are_drawn_too_thick_are_not_taken_for_a_shrunken_map():
    drawn = bare_corridor().building.floors[0].map
    thick = np.where(ndimage.binary_dilation(drawn.occupied), OCCUPIED, drawn.pixels)
    model = GridModel(building_from_map(replace(drawn, pixels=thick.astype(np.int8))))
    simulator = Simulator(drawn, (15.0, 1.0, 0.0))
    pose = drawn.origin.to(simulator.pose)[:]
    candidate = Candidate(Track(0, pose, MAP_ERROR), RATES.hinted, pose)
    assert rescaled(model, candidate, rays_of(simulator.scan())) is candidate


def test_the_walls_of_an_unmapped_room_are_not_stretched_on_to_mapped_ones():
    model = GridModel(building_of(*enclosure(16, 12), Box(3, 3, 13, 9)))
    room = building_of(*enclosure(9.2, 5.2))  # within that block
    pose = model.building.floors[0].map.origin.to(Pose(8.0, 6.0, 0.0))[:]
    candidate = Candidate(Track(0, pose, MAP_ERROR), RATES.hinted, pose)
    for x, y in np.ndindex(4, 3):
        rays = rays_of(Simulator(room, (4.3 + 0.2 * x, 2.3 + 0.3 * y, 0.0)).scan())
        assert rescaled(model, candidate, rays) is candidate
