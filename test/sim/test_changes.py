import numpy as np
import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.sim.changes import Mirror, refurnished, stretched
from hpomdp_localizer.sim.example import OFFICE
from hpomdp_localizer.sim.plan import Box, Plan, enclosure
from hpomdp_localizer.sim.simulator import Lidar, Simulator

ROOM = Plan((*enclosure(8, 5), Box(5, 3, 5.6, 3.6))).draw()
EXACT = Lidar(noise=0, range_max=30)


def ranges_in(world, pose=(2, 2, 0.3), **options):
    return Simulator(world, pose, lidar=EXACT, **options).scan().ranges


def test_a_mirror_shows_the_room_that_would_lie_behind_it():
    doubled = Plan(
        (*enclosure(15.9, 5), Box(5, 3, 5.6, 3.6), Box(10.3, 3, 10.9, 3.6))  # about x = 7.95
    ).draw()
    seen, plain = ranges_in(ROOM, mirrors=[Mirror((7.95, 0.5), (7.95, 4.5))]), ranges_in(ROOM)
    turned = seen != plain
    assert 20 < turned.sum() < 40
    assert np.median(np.abs(seen - ranges_in(doubled))[turned]) < 0.02


def test_a_mirror_that_is_hidden_or_on_another_floor_reflects_nothing():
    mirrors = [Mirror((9, 0), (9, 5)), Mirror((7.95, 0), (7.95, 5), floor=1)]
    assert (ranges_in(ROOM, mirrors=mirrors) == ranges_in(ROOM)).all()


def test_a_stretched_floor_has_longer_ranges():
    assert ranges_in(stretched(ROOM, 1.1), (2.2, 2.2, 0.3)) == pytest.approx(1.1 * ranges_in(ROOM))


def test_refurnishing_takes_things_away_and_brings_others_but_leaves_the_walls():
    assert (refurnished(ROOM, 0.0).pixels == ROOM.pixels).all()
    changed = refurnished(ROOM, 1.0)
    assert changed.free[ROOM.pixel_at(5.3, 3.3)]
    assert changed.occupied[ROOM.pixel_at(4, 0)]
    assert (changed.occupied & ROOM.free).sum() > 1000


def test_a_refurnished_floor_keeps_its_passages_open():
    office = OFFICE.draw()
    robot = Simulator(refurnished(office, 0.9), (4, 5, 0), period=0.5, lidar=Lidar(beams=1))
    for goal in (23, 11), (12, 2), (3, 14):
        assert len(robot.terrain.route(np.array(robot.pose[:2]), np.array(goal))) > 50


def test_a_share_is_a_share():
    with pytest.raises(HpomdpError, match="0 to 1"):
        refurnished(ROOM, 60)
