"""Rides between identical floors, in a cabin that the map does not show."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.worlds import assert_tracked, building_of, follow, metres_off, parked, with_ranges

from hpomdp_localizer import HpomdpError, Localizer, Pose
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.maps.building import Building, Link, Stop
from hpomdp_localizer.sim.plan import Box, enclosure, wall
from hpomdp_localizer.sim.simulator import Lidar, Simulator

FLOORS = "ground", "first", "second"
CABIN, LOBBY = Pose(1.0, 1.5, 0.0), Pose(4.5, 1.5, 3.0)
_SHELL = *enclosure(7, 3), Box(6.2, 2.2, 7, 3), Box(3.5, 0, 4.2, 0.5)


def tower(*boxes):
    [floor] = building_of(*_SHELL, *boxes).floors
    floors = (replace(floor, name=name, elevation=3.0 * at) for at, name in enumerate(FLOORS))
    stops = tuple(Stop(at, CABIN) for at in range(len(FLOORS)))
    return Building(tuple(floors), (Link("lift", "lift", stops, radius=0.9),))


@cache
def mapped():
    """As SLAM leaves it: the lift's doors are shut, and nothing is known behind them."""
    return GridModel(tower(Box(0, 0, 2.05, 3)))


@cache
def real():
    return tower(Box(0, 0, 2, 0.6), Box(0, 2.4, 2, 3), *wall(2, 0, 2, 3, 1.5))


def in_the_cabin():
    simulator = Simulator(real(), LOBBY, period=0.3, lidar=Lidar(beams=180))
    localizer = Localizer(mapped())
    localizer.reset(LOBBY, floor="ground")
    assert_tracked(follow(localizer, simulator.go_to(*CABIN[:2])))
    return simulator, localizer


def shut_in(shots):
    """With the doors shut, and two passengers who shuffle."""
    rng = np.random.default_rng(0)
    for shot in shots:
        scan = shot.scan
        bearings = shot.pose.yaw + scan.angle_min + scan.angle_increment * np.arange(180)
        ranges = np.minimum(scan.ranges, (1.95 - shot.pose.x) / np.cos(bearings).clip(1e-6))
        for passenger in rng.normal((1.0, 4.0), 0.1):
            ranges[np.cos(bearings - passenger) > 0.92] = rng.uniform(0.45, 0.55)
        yield with_ranges(shot, ranges)


def ride(simulator, localizer, floor, scans=20):
    run = follow(localizer, shut_in(parked(simulator, scans // 2)))
    simulator.ride(floor)
    return run + follow(localizer, shut_in(parked(simulator, scans // 2)))


def assert_drives_out_on(floor, simulator, localizer):
    run = follow(localizer, simulator.go_to(*LOBBY[:2]))
    assert_tracked(run[3:], 0.15)
    assert {estimate.floor for _, estimate in run} == {floor}


def test_a_ride_with_shut_doors_and_passengers_leaves_only_the_floor_open():
    simulator, localizer = in_the_cabin()
    run = ride(simulator, localizer, 2) + follow(localizer, simulator.go_to(*LOBBY[:2]))
    assert {(each.localized, each.status) for _, each in run[5:]} == {(False, "ambiguous_floor")}
    assert max(metres_off(*pair) for pair in run) < 0.15
    assert [localizer.place_belief()[floor] for floor in FLOORS] == pytest.approx([1 / 3] * 3, 0.1)
    assert {each.place.partition("/")[0] for each in localizer.hypotheses()} == set(FLOORS)


def test_the_lifts_word_holds_through_a_minutes_wait_and_a_turn_in_the_cabin():
    simulator, localizer = in_the_cabin()
    ride(simulator, localizer, 2)
    localizer.set_floor("second")
    turn = (simulator.step(0, 1.0) for _ in range(10))
    run = follow(localizer, shut_in([*parked(simulator, 200), *turn, *parked(simulator, 10)]))
    assert_tracked(run, 0.15)
    assert_drives_out_on("second", simulator, localizer)
    assert localizer.given_floor == "second"


def test_the_lifts_word_ends_at_the_next_ride():
    simulator, localizer = in_the_cabin()
    ride(simulator, localizer, 1)
    localizer.set_floor("first")
    assert_drives_out_on("first", simulator, localizer)
    follow(localizer, simulator.go_to(*CABIN[:2]))
    assert ride(simulator, localizer, 2)[-1][1].status == "ambiguous_floor"
    assert localizer.given_floor is None
    localizer.set_floor("second")
    assert_drives_out_on("second", simulator, localizer)


def test_one_word_mends_a_ride_that_was_missed():
    simulator = Simulator(mapped().building, LOBBY, floor=1, period=0.3)
    localizer = Localizer(mapped())
    localizer.reset(LOBBY, floor="ground")
    assert follow(localizer, simulator.go_to(3, 1.5))[-1][1].localized
    localizer.set_floor("first")
    run = follow(localizer, parked(simulator, 2))
    assert_tracked(run)
    assert run[0][1].floor == "first"


def test_a_robot_with_no_pose_is_found_on_the_floor_that_it_is_told():
    simulator = Simulator(mapped().building, LOBBY, floor=1, period=0.3)
    localizer = Localizer(mapped())
    localizer.set_floor("first")
    run = follow(localizer, simulator.go_to(6, 1))
    assert_tracked(run[-3:])
    assert run[-1][1].floor == "first"


def test_a_robot_that_restarts_in_the_cabin_drives_out_on_the_floor_that_it_was_told():
    simulator, before = in_the_cabin()
    ride(simulator, before, 2)
    before.set_floor("second")
    [(_, saved)] = follow(before, shut_in(parked(simulator, 1)))
    after = Localizer(mapped())
    after.reset(
        saved.pose, floor=saved.floor, covariance=saved.covariance, trust=0.9, view=before.view
    )
    after.set_floor(before.given_floor)
    follow(after, shut_in(parked(simulator, 120)))
    assert_drives_out_on("second", simulator, after)


def test_an_unknown_floor_is_named_and_changes_nothing():
    simulator, localizer = in_the_cabin()
    with pytest.raises(HpomdpError, match="attic"):
        localizer.set_floor("attic")
    assert localizer.given_floor is None
    assert_drives_out_on("ground", simulator, localizer)
