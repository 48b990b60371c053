"""Rivals are told apart by what differs between them, however little of it each step shows."""

from support.worlds import building_of, follow

from hpomdp_localizer import Localizer
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.sim.plan import Box, enclosure
from hpomdp_localizer.sim.simulator import Lidar, Simulator


def test_passing_a_cabinet_settles_which_side_of_a_ring_it_is():
    ring = building_of(*enclosure(16, 16), Box(2, 2, 14, 14), Box(6, 0, 8.5, 0.5))
    robot = Simulator(ring, (1, 4, 0), lidar=Lidar(range_max=4), period=0.25)
    localizer = Localizer(GridModel(ring))
    assert not any(estimate.localized for _, estimate in follow(localizer, robot.go_to(2.5, 1)))
    assert follow(localizer, robot.go_to(12, 1))[-1][1].localized
