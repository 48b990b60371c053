"""`localized` is a promise: these are the cases in which it is easily broken."""

from dataclasses import replace

import numpy as np
import pytest
from support.worlds import (
    assert_never_sure_and_wrong,
    building_of,
    follow,
    identical_floors,
    metres_off,
    office,
    parked,
    twin_corridors,
)

from hpomdp_localizer import Localizer
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.sim.example import FIRST_FLOOR
from hpomdp_localizer.sim.plan import Box, enclosure
from hpomdp_localizer.sim.simulator import Lidar, Simulator


def trembling(shots, deviation):
    rng = np.random.default_rng(0)
    return (shot._replace(odometry=rng.normal(shot.odometry, deviation)) for shot in shots)


def test_a_wrong_map_is_never_localized():
    other = Simulator(building_of(*enclosure(14, 9), Box(3, 3, 5, 6), Box(8, 2, 12, 4)), period=0.4)
    run = follow(Localizer(office()), other.wander(25))
    assert not any(estimate.localized for _, estimate in run)
    assert run[-1][1].confidence < 0.1


def test_a_floor_with_the_same_outer_walls_is_not_localized_in_its_own_rooms():
    upstairs = Simulator(FIRST_FLOOR.draw(), (21.0, 12.0, 0.0), period=0.4)
    run = follow(Localizer(office()), [*upstairs.go_to(24, 8), *upstairs.go_to(19, 14)])
    assert not any(estimate.localized for _, estimate in run)


@pytest.mark.parametrize("nearest", [0.2, 0.7])
def test_stays_localized_with_a_third_of_the_beams_blocked(nearest):
    simulator = Simulator(office().building, (4.0, 5.0, 0.0), period=0.2)
    localizer = Localizer(office())
    follow(localizer, simulator.go_to(7, 5))
    rng = np.random.default_rng(0)
    for shot in [*simulator.wander(20), *parked(simulator, 50)]:
        ranges = np.array(shot.scan.ranges)
        for start in rng.choice(18, 6, replace=False) * 20:
            blocked = ranges[start : start + 20]
            blocked[:] = rng.uniform(nearest, 0.8) * min(blocked.min(), 6)
        estimate = localizer.update(shot.odometry, replace(shot.scan, ranges=ranges))
        assert estimate.localized
        assert metres_off(shot, estimate) < 0.15


@pytest.mark.parametrize("apart", [4.0, 4.1, 4.15])  # whole cells, and not
def test_twin_corridors_stay_even_and_the_pose_is_in_one_of_them(apart):
    model = twin_corridors(apart)
    simulator, localizer = Simulator(model.building, (1.5, 1.1, 0.0), period=0.2), Localizer(model)
    for shot, estimate in follow(localizer, [*simulator.go_to(15, 1.1), *simulator.go_to(2, 1.1)]):
        assert not estimate.localized
        assert min(abs(estimate.pose.y - shot.pose.y - shift) for shift in (0, apart)) < 0.05
    shares = [hypothesis.probability for hypothesis in localizer.hypotheses(2)]
    assert shares == pytest.approx([0.5, 0.5], abs=0.15)


def test_a_corridor_longer_than_the_lidar_reaches_has_a_long_covariance():
    building = building_of(*enclosure(40, 2))
    simulator = Simulator(building, (20.0, 0.7, 0.0), lidar=Lidar(range_max=4), period=0.2)
    localizer = Localizer(GridModel(building))
    _, estimate = follow(localizer, simulator.go_to(23, 0.7))[-1]
    assert localizer.place_belief()[estimate.place] > 0.99
    assert not estimate.localized
    assert estimate.covariance[0, 0] > 3**2
    assert estimate.covariance[1, 1] < 0.1**2


@pytest.mark.parametrize("tremble", [0.0, 0.002])  # metres and radians
def test_parking_brings_neither_drift_nor_confidence(tremble):
    simulator = Simulator(office().building, (10.0, 5.0, 0.0), lidar=Lidar(beams=12, range_max=3))
    run = follow(Localizer(office()), trembling(parked(simulator, 1500), tremble))
    confidences = [estimate.confidence for _, estimate in run]
    assert confidences == pytest.approx([confidences[0]] * len(run), rel=0.01)
    assert np.ptp([estimate.pose[:2] for _, estimate in run], axis=0).max() < 0.15


def test_turning_on_the_spot_does_not_tell_twins_apart():
    model = twin_corridors(4.1)
    simulator = Simulator(model.building, (5.0, 1.1, 0.0), period=0.2)
    run = follow(Localizer(model), (simulator.step(0, 1.0) for _ in range(300)))
    assert max(estimate.confidence for _, estimate in run) < 0.75


def test_identical_floors_stay_even_until_a_cue_settles_them():
    model = identical_floors()
    simulator, localizer = Simulator(model.building, (4.0, 1.0, 2.0), floor=1), Localizer(model)
    run = follow(localizer, [*simulator.go_to(2.8, 2.2), *simulator.go_to(4.2, 0.8)])
    assert not any(estimate.localized for _, estimate in run)
    assert localizer.place_belief()["first"] == pytest.approx(0.5, abs=0.01)
    localizer.cue({"first": 1.0})
    _, estimate = follow(localizer, parked(simulator, 1))[-1]
    assert (estimate.floor, estimate.localized) == ("first", True)


def test_a_cue_before_the_first_scan_counts():
    model = identical_floors()
    localizer = Localizer(model)
    localizer.cue({"first": 0.9})
    assert localizer.place_belief()["first"] == pytest.approx(0.9, abs=0.01)
    follow(localizer, [Simulator(model.building, (4.0, 1.0, 2.0)).frame()])
    assert localizer.place_belief()["first"] == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("tremble", [0.0, 0.002])  # metres and radians
def test_a_lift_ride_opens_the_floors_and_a_floor_hint_settles_them(tremble):
    model = identical_floors()
    simulator, localizer = Simulator(model.building, (4.0, 1.0, 2.0)), Localizer(model)
    localizer.reset(simulator.pose, floor="ground")
    assert follow(localizer, simulator.go_to(3, 1))[-1][1].localized
    assert not follow(localizer, trembling(simulator.take_lift(1), tremble))[-1][1].localized
    assert min(localizer.place_belief()[floor] for floor in ("ground", "first")) > 0.05
    localizer.cue({"first": 1.0})
    shot, estimate = follow(localizer, simulator.go_to(4, 1))[-1]
    assert (estimate.floor, estimate.localized) == ("first", True)
    assert metres_off(shot, estimate) < 0.05


def test_one_false_cue_does_not_move_the_robot():
    simulator, localizer = Simulator(office().building, (4.0, 5.0, 0.0)), Localizer(office())
    follow(localizer, simulator.go_to(7, 5))
    localizer.cue({localizer.place_at(23, 11): 1.0})
    run = follow(localizer, [*parked(simulator, 3), *simulator.go_to(8, 5)])
    assert all(estimate.localized and metres_off(shot, estimate) < 0.1 for shot, estimate in run)


def test_cues_that_persist_move_a_parked_robot_to_the_identical_floor():
    model = identical_floors()
    simulator, localizer = Simulator(model.building, (4.0, 1.0, 2.0), floor=1), Localizer(model)
    localizer.reset(simulator.pose, floor="ground")
    floors = []
    for _ in range(8):
        floors.append(follow(localizer, parked(simulator, 1))[0][1].floor)
        localizer.cue({"first": 1.0})
    assert floors[:2] == ["ground", "ground"]
    assert floors[-1] == "first"


def test_a_known_floor_with_no_pose_tells_identical_floors_apart():
    model = identical_floors()
    localizer = Localizer(model)
    localizer.reset(floor="first")
    [(_, estimate)] = follow(localizer, [Simulator(model.building, (4.0, 1.0, 2.0)).frame()])
    assert (estimate.floor, estimate.localized) == ("first", True)


def test_a_floor_that_is_half_trusted_leaves_half_anywhere():
    localizer = Localizer(identical_floors())
    localizer.reset(floor="first", trust=0.5)
    assert localizer.place_belief()["first"] == pytest.approx(0.75)


@pytest.mark.parametrize("to", [(22.0, 8.0, 0.0), (21.0, 9.0, 0.0)])
def test_a_parked_robot_notices_a_carry_that_leaves_half_of_its_view_alike(to):
    simulator, localizer = Simulator(office().building, (21.0, 8.0, 0.0)), Localizer(office())
    assert follow(localizer, parked(simulator, 1))[-1][1].localized
    simulator.carry(to)  # along two of the walls
    assert_never_sure_and_wrong(run := follow(localizer, parked(simulator, 2)))
    assert run[-1][1].localized
