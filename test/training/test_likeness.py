import numpy as np
from support.worlds import building_of

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.view import COLUMNS
from hpomdp_localizer.sim.plan import Box, enclosure, wall
from hpomdp_localizer.training.likeness import partitions_met, unlike_map, walls_and_partitions


def wall_open_at(*metres):
    """Ten rays for each metre of a wall of 40 m."""
    x = np.arange(0.05, 40, 0.1)
    return np.column_stack([x, np.zeros_like(x), np.isin(x // 1, metres)])


def test_a_long_wall_that_has_moved_is_a_change_and_doors_all_along_are_another_floor():
    assert not unlike_map(wall_open_at(*range(5, 30)), 100, 1.0)
    assert unlike_map(wall_open_at(5, 12, 19, 26, 33), 100, 1.0)


def test_less_is_forgiven_of_a_drive_that_was_often_lost():
    assert not unlike_map(wall_open_at(5, 12), 100, 1.0)
    assert unlike_map(wall_open_at(5, 12), 100, 0.5)


def test_only_rays_through_a_partition_are_openings_and_not_those_through_stock_or_outside():
    (floor,) = building_of(*enclosure(12, 6), *wall(6, 0, 6, 6, 5), Box(2, 3, 3, 4)).floors
    hit, through, short, stock, outside = (3, 0), (5, 0), (1, 0), (-0.5, 4), (-5, 0)
    rays = np.zeros((5, COLUMNS), np.float32)
    rays[:, :2] = hit, through, short, stock, outside
    rays[:, 2], rays[:, 4] = np.hypot(*rays.T[:2]), 1
    pose = np.array(floor.map.origin.to(Pose(3, 1)))
    met = partitions_met(rays, pose, floor.labels, walls_and_partitions(floor)[1], 0.05)
    np.testing.assert_allclose(floor.map.origin.apply(met[:, :2]), [(5.95, 1)] * 2, atol=0.05)
    assert met[:, 2].tolist() == [0, 1]
