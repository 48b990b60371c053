"""Poses that the robot is given: right ones, wrong ones, and the one that it saved."""

import numpy as np
import pytest
from support.worlds import (
    assert_never_sure_and_wrong,
    assert_tracked,
    bare_corridor,
    building_of,
    follow,
    identical_floors,
    metres_off,
    office,
    parked,
    robot,
    started,
    twin_corridors,
)

from hpomdp_localizer import HpomdpError, Localizer
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.sim.plan import Box, Plan, enclosure, wall
from hpomdp_localizer.sim.simulator import Lidar, Simulator

RVIZ = np.diag([0.25, 0.25, 0.0685])  # the covariance of its "2D Pose Estimate"
NARROW = Lidar(beams=60, field_of_view=1.0, range_max=4)


@pytest.mark.parametrize("lidar", [Lidar(), NARROW])
@pytest.mark.parametrize("seed", range(4))
def test_a_right_hint_is_accepted_at_the_first_scan_of_a_robot_that_stands(seed, lidar):
    simulator = robot(seed=seed, lidar=lidar)
    assert_tracked(follow(started(simulator), parked(simulator, 5)), 0.15)


def test_a_rough_click_in_rviz_is_accepted_and_corrected():
    simulator, localizer = robot((21.0, 8.0, 0.5)), Localizer(office())
    localizer.reset((21.4, 7.7, 0.7), covariance=RVIZ)
    assert_tracked(follow(localizer, parked(simulator, 3)), 0.05)


@pytest.mark.parametrize("seed", range(2))
def test_a_hint_on_a_bare_floor_plan_outlasts_furniture_and_a_door_that_stands_open(seed):
    room = *enclosure(16, 7), Box(0, 0, 1, 1)
    desks = [Box(x, 5.2, x + 1.6, 5.6) for x in range(1, 15, 2)]
    desks += [Box(1.5, 1, 2, 5), Box(13.5, 1.5, 14, 5), Box(2, 0.8, 5.5, 1.2)]
    beyond = Box(0, -6, 16, -5.9), Box(0, -6, 0.1, 7), Box(15.9, -6, 16, 7), Box(0, 6.9, 16, 7)
    world = Plan((*beyond, room[-1], *wall(0, 0.05, 16, 0.05, 7.0), *desks)).draw()
    simulator = Simulator(world, (11.0, 2.5, np.pi), period=0.2, seed=seed)
    localizer = started(simulator, GridModel(building_of(*room)))
    assert_tracked(follow(localizer, simulator.go_to(5, 2.5)), 0.3)


def test_a_hint_is_not_localized_before_a_scan_has_been_seen():
    localizer = started(robot((21.0, 8.0, 0.5)))
    assert not any(localizer.update((0.5 * step, 0, 0), None).localized for step in range(3))


def test_a_hint_settles_twin_corridors_for_good():
    model = twin_corridors(4.0)
    simulator = Simulator(model.building, (1.5, 5.1, 0.0), period=0.2)
    assert_tracked(follow(started(simulator, model), simulator.go_to(15, 5.1)))


@pytest.mark.parametrize("covariance", [None, np.zeros((3, 3))])
@pytest.mark.parametrize("hint", [(0.0, 0.0, 0.0), (2.0, 2.0, 0.0), (-50.0, 0.0, 0.0)])
def test_a_wrong_hint_such_as_the_default_of_nav2s_commander_is_harmless(hint, covariance):
    localizer = Localizer(office())
    localizer.reset(hint, covariance=covariance)
    run = follow(localizer, robot((21.0, 8.0, 1.0)).wander(1))
    assert_never_sure_and_wrong(run)
    assert run[-1][1].localized


def test_a_hint_that_fits_at_first_is_overthrown_by_what_comes_into_view():
    simulator, localizer = robot((10.0, 5.0, 0.0), lidar=Lidar(range_max=3)), Localizer(office())
    localizer.reset((10.0, 11.0, 0.0))  # the other corridor
    run = follow(localizer, [*simulator.go_to(24, 5), *simulator.go_to(22, 8)])
    assert metres_off(*run[0]) > 5
    assert_tracked(run[-5:])


def test_a_hint_on_a_wrong_map_is_believed_for_two_metres_at_most():
    other = building_of(*enclosure(14, 9), Box(3, 3, 5, 6), Box(8, 2, 12, 4))
    simulator = Simulator(other, (6.5, 1.0, 0.0), period=0.2)
    localizer = Localizer(office())
    localizer.reset((8.0, 5.0, 0.0))  # in a corridor that is as wide
    run = follow(localizer, [*simulator.go_to(13, 1), *simulator.go_to(13, 5)])
    assert not any(estimate.localized for _, estimate in run[20:])


def test_a_hint_with_no_floor_is_not_sure_between_identical_floors():
    model = identical_floors()
    simulator = Simulator(model.building, (4.0, 1.0, 2.0), floor=1)
    run = follow(started(simulator, model), parked(simulator, 3))
    assert {(estimate.localized, estimate.status) for _, estimate in run} == {
        (False, "ambiguous_floor")
    }


def test_a_view_counts_once_however_often_it_is_weighed():
    simulator = robot((10.0, 5.0, 0.0), lidar=Lidar(range_max=2.5))
    localizer, confidences = Localizer(office()), []
    for shot in parked(simulator, 20):
        localizer.refresh()
        confidences.append(localizer.update(shot.odometry, shot.scan).confidence)
    assert confidences[0] < 0.9
    assert max(confidences) < 1.05 * confidences[0]


def switched_off_and_on(simulator, model, moved_to, trust):
    """The first scans of a robot that was saved with its view."""
    before, after = started(simulator, model), Localizer(model)
    _, saved = follow(before, parked(simulator, 2))[-1]
    simulator.carry(moved_to)
    after.reset(
        saved.pose,
        floor=saved.floor,
        covariance=saved.covariance,
        trust=trust,
        view=before.view.tolist(),
    )
    return follow(after, parked(simulator, 5))


@pytest.mark.parametrize("trust", [0.9, 1.0])
def test_a_robot_that_sees_what_it_saw_when_switched_off_is_sure_at_once(trust):
    model, pose = twin_corridors(4.0), (5.0, 1.1, 0.0)
    assert_tracked(switched_off_and_on(Simulator(model.building, pose), model, pose, trust))


@pytest.mark.parametrize("moved_to", [(9.0, 5.0, 0.0), (12.0, 11.0, 0.0), (21.0, 8.0, 0.0)])
def test_a_robot_that_was_moved_while_off_is_not_sure_of_its_old_place(moved_to):
    run = switched_off_and_on(robot((12.0, 5.0, 0.0)), office(), moved_to, 0.9)
    assert_never_sure_and_wrong(run)


def test_the_saved_view_shows_a_nudge_that_the_map_cannot():
    with_carts = building_of(*enclosure(30, 2), Box(12, 0, 12.6, 1.8), Box(17.5, 0.2, 18, 2))
    simulator = Simulator(with_carts, (15.0, 1.0, 0.0), lidar=Lidar(range_max=6))
    run = switched_off_and_on(simulator, bare_corridor(), (15.2, 1.0, 0.0), 0.9)
    assert metres_off(*run[0]) < 0.08


@pytest.mark.parametrize("view", ["wide", [[1.0, 2.0]], [[np.nan] * 7], [[1e9] * 7]])
def test_a_damaged_view_is_refused_and_changes_nothing(view):
    simulator = robot((21.0, 8.0, 0.5))
    localizer = started(simulator)
    with pytest.raises(HpomdpError, match="a view"):
        localizer.reset((2.0, 2.0, 0.0), view=view)
    assert_tracked(follow(localizer, parked(simulator, 1)))
