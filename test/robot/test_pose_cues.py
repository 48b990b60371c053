"""Tags, reflectors, UWB and GNSS: measured poses as evidence."""

import math

import numpy as np
import pytest
from support.worlds import (
    assert_never_sure_and_wrong,
    assert_tracked,
    bare_corridor,
    follow,
    identical_floors,
    metres_off,
    office,
    parked,
    robot,
    started,
    twin_corridors,
)

from hpomdp_localizer import HpomdpError, Localizer, Pose
from hpomdp_localizer.robot.frame import SECOND, Frame
from hpomdp_localizer.robot.pose_cue import PoseCue
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Wheels

TAG, UWB = np.diag([0.05, 0.05, 0.03]) ** 2, np.diag([0.2, 0.2, math.inf]) ** 2


def cued(localizer, shots, covariance, every=5, off=(0.0, 0.0, 0.0)):
    """With a cue after every so many scans, which is `off` the truth besides its noise."""
    rng, run = np.random.default_rng(0), []
    for at, shot in enumerate(shots):
        run += follow(localizer, [shot])
        if at % every == 0:
            deviations = np.sqrt(covariance.diagonal()).clip(max=10)
            localizer.observe_pose(rng.normal(np.add(shot.pose, off), deviations), covariance)
    return run


def in_twin(y):
    return Simulator(twin_corridors(4.0).building, (1.5, y, 0.0), period=0.2)


def blind_in_the_corridor():
    """With wheels that overstate the way, and nothing in sight to correct them."""
    lidar, wheels = Lidar(beams=90, range_max=2), Wheels(scale=1.035, noise=0.003)
    simulator = Simulator(
        bare_corridor().building, (5, 1, 0), lidar=lidar, wheels=wheels, period=0.4
    )
    localizer = started(simulator, bare_corridor())
    follow(localizer, [simulator.frame()])
    return simulator, localizer


@pytest.mark.parametrize("covariance", [TAG, UWB])
def test_right_cues_once_a_second_never_cost_the_robot_its_pose(covariance):
    simulator = robot((21.0, 8.0, 0.5))
    localizer = started(simulator)
    shots = [*simulator.wander(8), *parked(simulator, 30)]
    assert_tracked(cued(localizer, shots, covariance), 0.05)


@pytest.mark.parametrize("off", [(-15.0, -3.0, 0.0), (1.0, 0.0, 0.0), (0.0, 0.0, 2.0), (1e4, 0, 0)])
def test_a_false_cue_moves_nothing(off):
    simulator = robot((21.0, 8.0, 0.5))
    plain, misled, shots = started(simulator), started(simulator), list(simulator.wander(3))
    expected = follow(plain, shots)
    run = follow(misled, shots[:10]) + cued(misled, shots[10:], TAG, every=1000, off=off)
    assert_tracked(run)
    np.testing.assert_allclose(*([each.pose for _, each in r] for r in (run, expected)), atol=1e-3)


def test_one_misplaced_tag_that_a_parked_robot_keeps_seeing_counts_once():
    simulator = robot((21.0, 8.0, 0.5))
    localizer = started(simulator)
    assert_tracked(cued(localizer, parked(simulator, 60), TAG, every=1, off=(-11.0, -3.0, 0.0)))


@pytest.mark.parametrize("covariance", [TAG, UWB])
def test_cues_bound_the_drift_in_a_bare_corridor(covariance):
    simulator, localizer = blind_in_the_corridor()
    assert metres_off(*follow(localizer, simulator.go_to(24, 1))[-1]) > 0.5
    simulator, localizer = blind_in_the_corridor()
    assert_tracked(cued(localizer, simulator.go_to(24, 1), covariance, every=10), 0.45)


def test_a_late_cue_is_applied_at_its_stamp():
    simulator, localizer = blind_in_the_corridor()
    shots = list(simulator.go_to(20, 1))
    for shot in shots:
        before = localizer.advance(Frame(round(shot.time * SECOND), shot.odometry, (shot.scan,)))
    one, other = shots[-6:-4]  # the cue dates from between two scans, 0.9 m back
    cue = PoseCue(Pose(*np.mean([one.pose, other.pose], axis=0)), TAG, stamp=one.time + 0.2)
    [shot] = parked(simulator, 1)
    frame = Frame(round(shot.time * SECOND), shot.odometry, (shot.scan,), pose_cue=cue)
    assert metres_off(shot, before) > 0.4
    assert metres_off(shot, localizer.advance(frame)) < 0.08


@pytest.mark.parametrize("covariance", [TAG, UWB])
@pytest.mark.parametrize("y", [1.1, 5.1])
def test_cues_settle_twin_corridors(y, covariance):
    simulator, localizer = in_twin(y), Localizer(twin_corridors(4.0))
    assert not follow(localizer, simulator.go_to(4, y))[-1][1].localized
    run = cued(localizer, simulator.go_to(8, y), covariance)
    assert_never_sure_and_wrong(run)
    assert_tracked(run[-10:] + follow(localizer, simulator.go_to(12, y)))


@pytest.mark.parametrize("y", [1.1, 5.1])
def test_a_tag_settles_twin_corridors_for_a_robot_that_stands(y):
    simulator, localizer = in_twin(y), Localizer(twin_corridors(4.0))
    follow(localizer, simulator.go_to(4, y))
    assert_tracked(cued(localizer, parked(simulator, 5), TAG)[2:])


@pytest.mark.parametrize("floor", ["ground", "first"])
def test_a_cue_that_names_its_floor_settles_identical_floors(floor):
    model = identical_floors()
    simulator, localizer = Simulator(model.building, (4.0, 1.0, 2.0)), Localizer(model)
    follow(localizer, simulator.go_to(3, 2))
    localizer.observe_pose(simulator.pose, TAG, floor)
    [(_, estimate)] = follow(localizer, parked(simulator, 1))
    assert (estimate.floor, estimate.localized) == (floor, True)


def test_cues_find_a_robot_whose_scans_cannot():
    simulator, _ = blind_in_the_corridor()
    localizer = Localizer(bare_corridor())
    assert not follow(localizer, simulator.go_to(10, 1))[-1][1].localized
    assert_tracked(cued(localizer, simulator.go_to(14, 1), TAG)[-5:], 0.2)


def test_cues_that_persist_overthrow_a_pose_in_the_wrong_twin():
    simulator, localizer = in_twin(1.1), Localizer(twin_corridors(4.0))
    localizer.reset((1.5, 5.1, 0.0))
    run = cued(localizer, simulator.go_to(12, 1.1), TAG)
    assert metres_off(*run[0]) > 3
    assert_tracked(run[-15:])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (((1, math.nan, 0), TAG), "no pose"),
        (((1, 1), TAG), "three numbers"),
        (((1, 1, 0), np.eye(2)), "3 x 3"),
        (((1, 1, 0), -TAG), "covariance"),
        (((1, 1, 0), TAG * math.nan), "covariance"),
        (((1, 1, 0), np.diag([math.inf, 1, 1])), "covariance"),
        (((1, 1, 0), np.zeros((3, 3))), "zero"),
        (((1, 1, 0), [[1, 2, 0], [2, 1, 0], [0, 0, 1]]), "semi-definite"),
        (((1, 1, 0), [[1, 0.5, 0], [0, 1, 0], [0, 0, 1]]), "symmetric"),
        (((1, 1, 0), TAG, "attic"), "attic"),
    ],
)
def test_a_bad_cue_is_named_and_changes_nothing(arguments, cause):
    simulator = robot((21.0, 8.0, 0.5))
    plain, disturbed, shots = started(simulator), started(simulator), list(simulator.wander(0.5))
    follow(disturbed, shots[:2])
    with pytest.raises(HpomdpError, match=cause):
        disturbed.observe_pose(*arguments)
    assert follow(disturbed, shots[2:])[-1][1].pose == follow(plain, shots)[-1][1].pose


def test_a_cue_from_before_the_first_scan_is_refused():
    shot, localizer = robot().frame(), Localizer(office())
    localizer.advance(Frame(100 * SECOND, shot.odometry, (shot.scan,)))
    with pytest.raises(HpomdpError, match="older"):
        localizer.advance(Frame(101 * SECOND, None, pose_cue=PoseCue(shot.pose, TAG, stamp=50.0)))
