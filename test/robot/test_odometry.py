"""Motion from scans and wheels together, and the faults that each shows of the other."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.worlds import (
    assert_never_sure_and_wrong,
    assert_tracked,
    bare_corridor,
    building_of,
    follow,
    metres_off,
    office,
    parked,
    radians_off,
    robot,
    started,
)

from hpomdp_localizer import Localizer, Pose
from hpomdp_localizer.grid.motion import MotionModel
from hpomdp_localizer.robot.continuity import Continuity
from hpomdp_localizer.robot.odometry import Odometer
from hpomdp_localizer.robot.wheels import WheelMonitor
from hpomdp_localizer.sim.plan import Box, enclosure
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Wheels

LABORATORY = 21.0, 8.0, 0.5


def with_odometry(odometry, shots):
    return (shot._replace(odometry=odometry) for shot in shots)


def statuses(run):
    return {estimate.status for _, estimate in run}


@pytest.mark.parametrize("seed", range(3))
def test_a_robot_with_no_odometry_is_found_and_tracked(seed):
    run = follow(Localizer(office()), with_odometry(None, robot(seed=seed).wander(12)))
    assert_never_sure_and_wrong(run)
    assert_tracked(run[len(run) // 3 :], 0.05)
    assert statuses(run[len(run) // 3 :]) == {"tracking"}


@pytest.mark.parametrize(("start", "speed"), [(12.0, 0.5), (1.5, 0.0)])
def test_a_robot_with_no_wheels_is_not_sure_of_a_speed_that_a_bare_corridor_hides(start, speed):
    model = bare_corridor()
    simulator = Simulator(model.building, (start, 1.0, 0.0), lidar=Lidar(range_max=3))
    localizer, shots = started(simulator, model), [simulator.frame()]
    while simulator.pose.x < 5.5:
        shots.append(simulator.step(0.5, 0))
    shots += [simulator.step(speed, 0) for _ in range(150)]
    run = follow(localizer, with_odometry(None, shots))
    for shot, estimate in run:
        allowed = 1 + 3 * math.sqrt(estimate.covariance[0, 0])
        assert not estimate.localized or metres_off(shot, estimate) < allowed
    assert not run[-1][1].localized


def test_odometry_from_scans_alone_follows_the_robot_and_outlasts_a_reset():
    simulator, localizer = robot(LABORATORY), Localizer(office())
    follow(localizer, with_odometry(None, [simulator.frame(), *simulator.go_to(24, 12)]))
    driven, odometry = Pose(*LABORATORY).to(simulator.pose), localizer.odometry
    assert odometry == pytest.approx(driven, abs=0.05)
    localizer.reset((2.0, 2.0, 0.0))
    localizer.update(None, simulator.scan())
    assert localizer.odometry == pytest.approx(odometry)


def test_scans_correct_bad_wheels_with_no_help_from_the_map():
    simulator = robot(LABORATORY, wheels=Wheels(scale=1.15, veer=0.08))
    localizer = Localizer(office())
    follow(localizer, [simulator.frame(), *simulator.go_to(24, 12)])
    driven = Pose(*LABORATORY).to(simulator.pose)
    assert math.dist(simulator.odometry[:2], driven[:2]) > 0.7
    assert localizer.odometry == pytest.approx(driven, abs=0.1)


@pytest.mark.parametrize("start", [LABORATORY, (4.0, 5.0, 0.0)])
def test_a_robot_that_is_pushed_is_followed_by_its_scans_and_says_so(start):
    simulator = robot(start)
    localizer = started(simulator)
    driven = follow(localizer, simulator.wander(2))
    pushed = follow(localizer, with_odometry(simulator.odometry, simulator.wander(8)))
    simulator.odometry = pushed[-1][0].odometry
    again = follow(localizer, simulator.wander(3))
    assert_tracked(driven + pushed + again, 0.15)
    assert statuses(driven) == statuses(again[-5:]) == {"tracking"}
    assert statuses(pushed[len(pushed) // 2 :]) == {"bad_odometry"}


def test_the_conflicts_that_are_usual_in_a_crowd_do_not_widen_the_motion():
    continuity = Continuity()
    assert continuity.unusual(30, 10) > 0.1
    for _ in range(100):
        continuity.odds_of_carry(30, 10, 0.1)
    assert continuity.unusual(30, 10) < 0.01 < continuity.unusual(20, 20)


def test_wheels_that_freeze_in_a_corridor_with_little_to_see_are_found_out():
    corridor = building_of(*enclosure(40, 2), *(Box(x, 0, x + 0.3, 0.3) for x in range(1, 39, 2)))
    simulator, odometer = Simulator(corridor, (18.0, 1.0, 0.0)), Odometer(MotionModel())
    shots = [simulator.step(0.8, 0) for _ in range(40)]
    for at, shot in enumerate(shots):
        if (
            odometer.update(shots[min(at, 10)].odometry, (shot.scan,), 0.0).displacement.pose[0]
            > 0.35
        ):
            odometer.commit(continuous=True)
    assert odometer.pose.x == pytest.approx(shots[-1].pose.x - shots[0].pose.x, abs=0.2)


def test_wheels_that_spin_do_not_move_the_robot():
    simulator = robot(LABORATORY)
    localizer = started(simulator)
    shots = (
        shot._replace(odometry=Pose(0.1 * at)) for at, shot in enumerate(parked(simulator, 40))
    )
    assert_tracked(follow(localizer, shots), 0.15)


def test_a_driver_that_repeats_one_scan_is_lost_and_named_until_it_recovers():
    simulator = robot((4.0, 5.0, 0.0))
    localizer = started(simulator)
    shot, _ = follow(localizer, simulator.go_to(6, 5))[-1]
    frozen = follow(localizer, (each._replace(scan=shot.scan) for each in simulator.go_to(11, 5)))
    assert_never_sure_and_wrong(frozen, 0.5)
    assert statuses(frozen[10:]) == {"frozen_lidar"}
    assert {(each.localized, each.confidence) for _, each in frozen[10:]} == {(False, 0.0)}
    assert_tracked(follow(localizer, simulator.go_to(14, 5))[-10:])


def test_a_parked_robot_whose_lidar_has_no_noise_is_not_frozen():
    simulator = robot(LABORATORY, lidar=Lidar(noise=0))
    assert_tracked(follow(started(simulator), [*parked(simulator, 20), *simulator.wander(1)]))


@pytest.mark.parametrize("hinted", [False, True])
def test_a_mount_that_is_half_a_turn_out_is_lost_and_named(hinted):
    simulator = robot((4.0, 5.0, 0.0), lidar=Lidar(mount=Pose(yaw=math.pi)))
    localizer = started(simulator) if hinted else Localizer(office())
    shots = (
        each._replace(scan=replace(each.scan, mount=Pose())) for each in simulator.go_to(12, 5)
    )
    run = [pair for pair in follow(localizer, shots) if pair[0].pose.x > 6]
    assert {(each.localized, each.status) for _, each in run} == {(False, "reversed_mount")}


def test_the_motion_during_a_gap_in_the_scans_is_used():
    simulator = robot((4.0, 5.0, 0.0))
    localizer = started(simulator)
    follow(localizer, simulator.go_to(6, 5))
    list(simulator.go_to(12, 5))
    run = follow(localizer, simulator.go_to(14, 5))
    assert_never_sure_and_wrong(run)
    assert_tracked(run[5:])


def swerving(simulator, scans):
    """Quickly round the laboratory's pillar, with a turn rate that keeps changing."""
    return [simulator.step(0.5, 1.5 * math.sin(at / 3) + 0.5) for at in range(scans)]


@pytest.mark.parametrize("told", [True, False])  # whether the scans say how the robot moved
@pytest.mark.parametrize("backwards", [False, True])
def test_a_slow_scan_is_deskewed_in_either_order_of_its_beams(backwards, told):
    lidar = Lidar(duration=0.2, backwards=backwards)
    simulator = robot(LABORATORY, lidar=lidar)
    localizer, shots = started(simulator), swerving(simulator, 80)
    if told:
        ends = [shot.odometry for shot in shots[1:]] + [simulator.odometry]
        shots = [
            shot._replace(scan=replace(shot.scan, sweep=shot.odometry.to(end)))
            for shot, end in zip(shots, ends, strict=True)
        ]
    run = follow(localizer, shots)[40:]
    assert_tracked(run, 0.05 if told else 0.15)
    assert max(radians_off(*pair) for pair in run) < (0.04 if told else 0.08)


def test_a_lidar_that_stamps_its_scans_late_does_not_break_the_view_in_a_swerve():
    simulator, odometer = robot(LABORATORY, lidar=Lidar(duration=0.2)), Odometer(MotionModel())
    shots = [simulator.step(0.1, (-1) ** (at // 5)) for at in range(40)]
    for shot, later, last in zip(shots, shots[1:], shots[2:], strict=False):
        scan = replace(shot.scan, sweep=later.odometry.to(last.odometry))
        assert odometer.update(later.odometry, (scan,), 0.0).carried < 0.01


def test_the_same_slow_scans_read_as_instant_put_the_heading_off():
    simulator = robot(LABORATORY, lidar=Lidar(duration=0.2))
    localizer, shots = started(simulator), swerving(simulator, 80)
    run = follow(localizer, (s._replace(scan=replace(s.scan, time_increment=0.0)) for s in shots))
    assert max(radians_off(*pair) for pair in run[40:]) > 0.12
    assert np.median([metres_off(*pair) for pair in run]) > 0.01


@pytest.mark.parametrize("deviation", [0.01, 0.1])  # after a metre
def test_the_noise_of_the_wheels_is_estimated_while_driving(deviation):
    monitor, rng, leg = WheelMonitor(MotionModel()), np.random.default_rng(0), Pose(0.4)
    estimates = []
    for _ in range(600):
        true = rng.normal(leg, deviation * math.sqrt(leg.x))
        monitor.learn(leg, tuple(true.tolist()), np.zeros((3, 3)))
        estimates.append(np.sqrt(monitor.expect(Pose(1.0))[1]))
    assert np.mean(estimates[300:], axis=0) == pytest.approx([deviation] * 3, rel=0.2)
    assert not monitor.misaligned


def test_legs_that_the_scans_leave_open_teach_nothing_of_the_wheels():
    monitor, leg = WheelMonitor(MotionModel()), Pose(0.4)
    before = monitor.expect(leg)[1]
    for _ in range(100):
        mean, variances = monitor.expect(leg)
        monitor.learn(leg, mean, np.diag(variances))
    assert monitor.expect(leg)[1] == pytest.approx(before, rel=0.2)


@pytest.mark.parametrize("period", [0.1, 0.4])
@pytest.mark.parametrize("beams", [120, 360])
def test_scans_of_a_bare_corridor_do_not_spoil_exact_wheels(beams, period):
    options = {
        "lidar": Lidar(beams=beams, range_max=3),
        "wheels": Wheels(noise=0),
        "period": period,
    }
    simulator = Simulator(bare_corridor().building, (9.0, 1.0, 0.0), **options)
    localizer = started(simulator, bare_corridor())
    follow(
        localizer, [simulator.frame(), *(simulator.step(0.5, 0) for _ in range(round(12 / period)))]
    )
    assert localizer.odometry.x == pytest.approx(6, abs=0.06)


def test_motion_that_the_wheels_dispute_is_less_certain():
    def variance_after(reported):
        simulator, odometer = robot(LABORATORY), Odometer(MotionModel())
        odometer.update(Pose(), (simulator.scan(),), 0.0)
        odometer.commit(True)
        displacement = odometer.update(Pose(reported), (simulator.scan(),), 0.1).displacement
        assert displacement.pose == pytest.approx((0, 0, 0), abs=0.02)
        return displacement.covariance[0, 0]

    assert variance_after(0.0) < 0.01**2 < 0.1**2 < variance_after(0.35)


def test_wheels_that_have_proved_noisy_coast_with_a_wider_covariance():
    def variance_with(noise):
        simulator = robot(LABORATORY, wheels=Wheels(noise=noise))
        localizer = started(simulator)
        follow(localizer, simulator.wander(12))
        blind = (shot._replace(scan=None) for shot in simulator.wander(3))
        return follow(localizer, blind)[-1][1].covariance[2, 2]

    assert variance_with(0.08) > 3 * variance_with(0.005)
