import math
from dataclasses import replace

import numpy as np
import pytest
from support.worlds import follow, metres_off, office, radians_off, robot, two_rooms

from hpomdp_localizer import HpomdpError, Localizer, Pose, Scan
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Wheels


@pytest.mark.parametrize("seed", range(4))
def test_wakes_anywhere_and_is_found_within_two_metres(seed):
    run = follow(Localizer(office()), robot(seed=seed).wander(8))
    assert all(metres_off(*pair) < 0.3 for pair in run if pair[1].localized)
    for shot, estimate in run[len(run) // 3 :]:
        assert estimate.localized
        assert metres_off(shot, estimate) < 0.05
        assert radians_off(shot, estimate) < 0.02


def test_is_found_standing_still_where_the_view_is_unambiguous():
    [(shot, estimate)] = follow(Localizer(office()), [robot((23.0, 11.0, 2.0)).frame()])
    assert estimate.localized
    assert metres_off(shot, estimate) < 0.05


@pytest.mark.parametrize("drives_on", [True, False])
def test_is_found_again_after_being_carried_off(drives_on):
    simulator, localizer = robot((4.0, 5.0, 0.0)), Localizer(office())
    assert follow(localizer, simulator.go_to(9, 5))[-1][1].localized
    simulator.carry((23.0, 11.0, 2.0))
    after = simulator.wander(3) if drives_on else (simulator.step(0, 0) for _ in range(5))
    run = follow(localizer, after)
    assert all(metres_off(*pair) < 0.3 for pair in run if pair[1].localized)
    assert run[-1][1].localized


def test_recovers_from_a_wrong_initial_pose():
    localizer = Localizer(office())
    localizer.reset((2.0, 14.5, 0.0), covariance=np.diag([0.25, 0.25, 0.07]))
    run = follow(localizer, robot((21.0, 8.0, 1.0)).wander(3))
    assert all(metres_off(*pair) < 0.3 for pair in run if pair[1].localized)
    assert run[-1][1].localized


@pytest.mark.parametrize("period", [0.025, 0.2, 2.0])
def test_tracks_bad_odometry_at_any_scan_rate(period):
    simulator = robot((3.5, 5.0, 0.0), period=period, wheels=Wheels(scale=1.1, veer=0.05))
    localizer = Localizer(office())
    localizer.reset(simulator.pose)
    run = follow(localizer, (simulator.step(0.5, 0) for _ in range(round(20 / period))))
    assert max(metres_off(*pair) for pair in run) < 0.15


def test_tracks_a_base_that_drives_sideways_and_backwards():
    simulator, localizer = robot((21.0, 8.0, 0.3)), Localizer(office())
    moves = [(0, 0, 0.5)] * 20 + [(-0.3, 0.2, 0)] * 10
    run = follow(localizer, (simulator.step(*move) for move in moves))
    for shot, estimate in run[5:]:
        assert estimate.localized
        assert metres_off(shot, estimate) < 0.05


def test_the_covariance_covers_the_error():
    run = follow(Localizer(office()), robot(seed=5).wander(20))[10:]
    errors = np.array([np.subtract(estimate.pose, shot.pose) for shot, estimate in run])
    errors[:, 2] = np.angle(np.exp(1j * errors[:, 2]))
    covariances = np.array([estimate.covariance for _, estimate in run])
    squares = np.einsum("ti,tij,tj->t", errors, np.linalg.inv(covariances), errors)
    assert np.mean(squares < 7.81) > 0.95  # chi-squared with three degrees of freedom
    assert np.median(covariances[:, 0, 0]) < 0.05**2


def test_poses_are_in_the_frame_of_a_map_whose_origin_is_turned():
    upright, turn = two_rooms().building.floors[0].map, Pose(3.0, -2.0, 2.0)
    turned = replace(upright, origin=turn.compose(upright.origin))
    shot = Simulator(upright, (3.0, 1.0, 0.5)).frame()
    [(_, plain)] = follow(Localizer(two_rooms()), [shot])
    localizer = Localizer(GridModel(building_from_map(turned)))
    [(_, estimate)] = follow(localizer, [shot])
    rotation = np.eye(3)
    rotation[:2, :2] = Pose(yaw=turn.yaw).apply(np.eye(2)).T
    assert estimate.pose == pytest.approx(turn.compose(plain.pose))
    assert estimate.covariance == pytest.approx(rotation @ plain.covariance @ rotation.T)
    assert estimate.place == localizer.place_at(*estimate.pose[:2]) is not None
    cells = localizer.cell_belief()
    assert cells[:, 3] @ cells[:, :2] == pytest.approx(estimate.pose[:2], abs=0.05)


def test_beliefs_at_every_level_agree():
    localizer = Localizer(office())
    assert localizer.place_belief()["ground"] == pytest.approx(1)
    follow(localizer, [robot((10.0, 5.0, 0.0), lidar=Lidar(beams=8, range_max=3)).frame()])
    places, cells = localizer.place_belief(), localizer.cell_belief()
    hypotheses = localizer.hypotheses()
    assert list(places.values()) == sorted(places.values(), reverse=True)
    assert places.pop("ground") == pytest.approx(1)
    assert sum(places.values()) == pytest.approx(1) == cells[:, 3].sum()
    probabilities = [hypothesis.probability for hypothesis in hypotheses]
    assert len(hypotheses) == 5
    assert probabilities == sorted(probabilities, reverse=True)
    assert sum(probabilities) < 1
    assert localizer.place_at(-5, -5) is None


def test_unusable_ranges_leave_only_the_motion():
    simulator, localizer = robot((4.0, 5.0, 0.0)), Localizer(office())
    follow(localizer, simulator.go_to(6, 5))
    blank = np.resize([np.nan, -np.inf, 0.0, 0.01], 360)
    shots = (shot._replace(scan=replace(shot.scan, ranges=blank)) for shot in simulator.go_to(8, 5))
    run = follow(localizer, shots)
    assert metres_off(*run[-1]) < 0.2
    assert run[-1][1].covariance[0, 0] > 2 * run[0][1].covariance[0, 0]


def test_odometry_that_drives_through_every_wall_leaves_a_belief():
    localizer = Localizer(two_rooms())
    localizer.reset((3.0, 1.0, 0.0))
    estimates = [localizer.update((3.0 * step, 0.0, 0.0), None) for step in range(4)]
    assert not estimates[-1].localized
    assert np.isfinite(estimates[-1].pose).all()
    assert localizer.place_belief()["ground"] == pytest.approx(1)


def test_odometry_that_jumps_back_to_zero_is_no_motion():
    simulator, localizer = robot((4.0, 5.0, 0.0)), Localizer(office())
    follow(localizer, simulator.go_to(7, 5))
    simulator.odometry = Pose()
    run = follow(localizer, simulator.go_to(8, 5))
    assert all(estimate.localized and metres_off(shot, estimate) < 0.15 for shot, estimate in run)


GOOD = Scan([1.0, 2.0], 0.0, 0.1, 0.05, 10.0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (((math.nan, 0, 0), GOOD), "odometry is no pose"),
        (((0, 0), GOOD), "three numbers"),
        (((9, 9, 0), replace(GOOD, ranges=[])), "1 to 100,000 ranges"),
        (((9, 9, 0), replace(GOOD, ranges=["far"])), "must be numbers"),
        (((9, 9, 0), replace(GOOD, range_max=0.0)), "cannot be 0.05 to 0"),
        (((9, 9, 0), replace(GOOD, angle_min=math.inf)), "finite"),
        (((9, 9, 0), replace(GOOD, angle_increment=0.0)), "angle_increment"),
        (((9, 9, 0), replace(GOOD, angle_increment=1e308)), "within two turns"),
        (((9, 9, 0), replace(GOOD, ranges=[1.0] * 180, angle_increment=1.0)), "in radians"),
        (((9, 9, 0), replace(GOOD, range_min=None)), "limits must be numbers"),
        (((9, 9, 0), replace(GOOD, mount=(1e300, 0, 0))), "mount is no pose"),
        (((9, 9, 0), replace(GOOD, mount=(0.2, 0))), "mount must be three numbers"),
        (((9, 9, 0), np.ones(5)), "expected a Scan"),
        (((9, 9, 0), "scan"), "expected a Scan"),
        (((9, 9, 0), GOOD, {"wifi": [1.0]}), "unknown sensor 'wifi'"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(arguments, cause):
    shots = list(robot((4.0, 5.0, 0.0)).go_to(5, 5))
    disturbed = Localizer(office())
    follow(disturbed, shots[:5])
    with pytest.raises(HpomdpError, match=cause):
        disturbed.update(*arguments)
    _, expected = follow(Localizer(office()), shots)[-1]
    assert follow(disturbed, shots[5:])[-1][1].pose == expected.pose


def test_a_bad_cue_or_covariance_is_named():
    localizer = Localizer(two_rooms())
    for cue in "ground", {"ground": "yes"}:
        with pytest.raises(HpomdpError, match="a cue"):
            localizer.cue(cue)
    with pytest.raises(HpomdpError, match="covariance"):
        localizer.reset((1, 1, 0), covariance=[[1, 0], [1]])


def test_smoothing_finds_the_robot_from_its_first_scan():
    shots = list(robot((10.0, 5.0, 0.0), lidar=Lidar(beams=8, range_max=3)).wander(20))
    localizer = Localizer(office())
    smoothed = localizer.smooth(Frame(0, shot.odometry, (shot.scan,)) for shot in shots)
    assert not follow(localizer, shots)[0][1].localized
    assert smoothed[0].localized
    assert max(map(metres_off, shots, smoothed)) < 0.4


def test_is_found_parked_after_a_long_carry_during_which_nothing_fitted():
    simulator, localizer = robot((4.0, 5.0, 0.0)), Localizer(office())
    follow(localizer, simulator.go_to(6, 5))
    simulator.carry((23.0, 11.0, 2.0))
    rng, scan = np.random.default_rng(0), simulator.scan()
    for _ in range(20):
        tilted = np.repeat(rng.uniform(0.3, 9, 36), 10)
        assert not localizer.update(simulator.odometry, replace(scan, ranges=tilted)).localized
    half_down = np.where(np.arange(360) < 150, tilted, scan.ranges)
    localizer.update(simulator.odometry, replace(scan, ranges=half_down))
    shot, estimate = follow(localizer, (simulator.step(0, 0) for _ in range(5)))[-1]
    assert estimate.localized
    assert metres_off(shot, estimate) < 0.05


def test_a_spell_of_useless_scans_does_not_end_the_search():
    simulator, localizer = robot((21.0, 8.0, 0.5), period=0.3), Localizer(office())
    follow(localizer, simulator.wander(1))
    simulator.lidar = Lidar(noise=1.0)
    follow(localizer, simulator.wander(10))
    simulator.lidar = Lidar()
    simulator.carry((10.0, 5.0, 0.0))
    shot, estimate = follow(localizer, simulator.go_to(18, 5))[-1]
    assert estimate.localized
    assert metres_off(shot, estimate) < 0.05
