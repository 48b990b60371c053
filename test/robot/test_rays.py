"""What drivers and filters write into a scan, and the rays that it amounts to."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.worlds import assert_tracked, follow, robot, started, with_ranges

from hpomdp_localizer import Pose, Scan
from hpomdp_localizer.grid.view import NORMAL_Y, RANGE, RETURNED, X, Y
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.sim.plan import Plan, enclosure
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Wheels

ROOM = Plan(tuple(enclosure(8, 5))).draw()


def read(*ranges):
    return rays_of(Scan(ranges, 0.0, 0.5, 0.1, 12.0))[:, [RANGE, RETURNED]].tolist()


def test_ranges_outside_the_limits_are_discarded():
    assert read(13.0, 2.0, 65.535, math.nan, -math.inf, 0.0, 0.05) == [[2.0, 1.0]]


def test_the_limit_plus_noise_is_no_return():
    assert read(math.inf, 12.0, 11.96, 12.04, 11.5) == [[12.0, 0.0]] * 4 + [[11.5, 1.0]]


def test_the_last_returns_before_a_gap_in_a_wall_have_its_normal():
    """As points they would move along with the robot, and hold a scan match still."""
    bearings = np.radians(np.arange(10, 60))
    ranges = np.where(abs(bearings - 0.5) < 0.1, 4.0, 1.0) / np.sin(bearings)
    rays = rays_of(Scan(ranges, bearings[0], math.radians(1), 0.05, 20.0))
    assert abs(rays[:, NORMAL_Y]) == pytest.approx(np.ones(len(bearings)), abs=0.01)


def test_a_scan_that_a_filter_has_masked_tracks_as_one_with_those_beams_missing():
    simulator = robot((4.0, 5.0, 0.0))
    localizers, shots = [started(simulator) for _ in range(2)], list(simulator.go_to(9, 5))
    rear = np.abs(np.arange(360) - 180) > 60
    masked, missing = (
        follow(localizer, (with_ranges(s, np.where(rear, mask, s.scan.ranges)) for s in shots))
        for localizer, mask in zip(localizers, (13.0, math.nan), strict=True)
    )
    assert_tracked(masked)
    assert [each.pose for _, each in masked] == [each.pose for _, each in missing]


def test_a_short_lidar_that_sends_its_limit_plus_noise_tracks():
    simulator, rng = robot((21.0, 8.0, 0.5), lidar=Lidar(range_max=3)), np.random.default_rng(0)
    shots = (
        with_ranges(shot, np.minimum(shot.scan.ranges, rng.normal(3, 0.015, 360)))
        for shot in simulator.wander(8)
    )
    assert_tracked(follow(started(simulator), shots))


def off_the_walls(pose, rays):
    ends = pose.apply(rays[:, [X, Y]])
    return np.abs((np.abs(ends - (4, 2.5)) - (3.95, 2.45)).max(axis=1))


@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize("backwards", [False, True])
def test_the_rays_of_a_slow_scan_end_on_the_walls(backwards, upside_down):
    lidar = Lidar(noise=0, mount=Pose(0.2, 0.1, 1.0), upside_down=upside_down)
    lidar = replace(lidar, duration=0.1, backwards=backwards)
    simulator = Simulator(ROOM, (3, 2, 0.4), lidar=lidar, wheels=Wheels(noise=0), period=0.2)
    shot = simulator.step(1.5, 2.0)
    told = replace(shot.scan, sweep=shot.odometry.to(simulator.odometry))
    signed = replace(told, time_increment=(-1 if backwards else 1) * told.time_increment)
    for rays in (
        rays_of(told, backwards=backwards),
        rays_of(signed),
        rays_of(shot.scan, tuple(simulator.odometry), backwards),  # at a steady velocity
    ):
        assert np.quantile(off_the_walls(shot.pose, rays), 0.9) < 0.03
    assert np.quantile(off_the_walls(shot.pose, rays_of(shot.scan)), 0.9) > 0.2


def test_any_mount_and_any_order_of_angles_give_the_same_pose():
    simulator = robot((21.0, 8.0, 0.5))
    turned = simulator.scan(Lidar(mount=Pose(0.3, -0.1, 2.0), upside_down=True))
    half = Lidar(beams=180, field_of_view=math.pi)
    pair = [
        simulator.scan(replace(half, mount=Pose(0.2 * way, 0, math.acos(way)))) for way in (1, -1)
    ]
    plain = simulator.scan()
    last = plain.angle_min + 359 * plain.angle_increment
    clockwise = Scan(plain.ranges[::-1], last + math.tau, -plain.angle_increment, 0.05, 12.0)
    for scans in plain, turned, pair, clockwise:
        estimate = started(simulator).update(Pose(), scans)
        assert estimate.localized
        assert estimate.pose == pytest.approx(simulator.pose, abs=0.015)
