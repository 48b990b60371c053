"""Wandering where there is little room, or where the robot is shut in."""

import math
from itertools import islice

import numpy as np
import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.occupancy import FREE, OCCUPIED, OccupancyMap
from hpomdp_localizer.sim.simulator import Lidar, Simulator

FEW = Lidar(beams=4)


def room(rows, columns):
    pixels = np.pad(np.full((rows, columns), FREE, np.int8), 1, constant_values=OCCUPIED)
    return OccupancyMap(pixels, 0.05, Pose())


@pytest.mark.parametrize("seed", range(40))
def test_in_a_small_room_a_wander_ends_or_says_that_there_is_no_room(seed):
    rows, columns = np.random.default_rng(seed).integers(10, 26, 2)
    try:
        robot = Simulator(room(rows, columns), seed=seed, lidar=FEW)
        assert 10 < len(list(islice(robot.wander(1), 2000))) < 2000
    except HpomdpError as error:
        assert "no room" in str(error) and min(rows, columns) < 14


def test_a_robot_that_starts_in_a_closed_room_wanders_within_it():
    world = room(60, 200)
    world.pixels[:, 60] = OCCUPIED
    poses = [s.pose for s in Simulator(world, (1.5, 1.5, 0), lidar=FEW).wander(5)]
    assert max(pose.x for pose in poses) < 3
    assert max(math.dist(pose[:2], (1.5, 1.5)) for pose in poses) > 1
