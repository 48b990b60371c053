import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import Stop
from hpomdp_localizer.sim.example import OFFICE, example_tower
from hpomdp_localizer.sim.plan import Plan, enclosure
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Wheels

ROOM, OFFICE_MAP = Plan(tuple(enclosure(8, 5))).draw(), OFFICE.draw()
EXACT = Lidar(noise=0)


def end_points(pose, scan):
    angles = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
    directions = np.column_stack([np.cos(angles), np.sin(angles) * (-1 if scan.upside_down else 1)])
    return pose.compose(scan.mount).apply(scan.ranges[:, None] * directions)


@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize("frame", [Pose(), Pose(3, -9, 1)])
def test_beams_end_on_the_walls_from_any_mount(upside_down, frame):
    lidar = replace(EXACT, mount=Pose(0.3, -0.1, 2), upside_down=upside_down)
    room, pose = replace(ROOM, origin=frame.compose(ROOM.origin)), Pose(2, 1.5, 0.7)
    points = end_points(pose, Simulator(room, frame.compose(pose), lidar=lidar).scan())
    beyond_the_wall = (np.abs(points - (4, 2.5)) - (3.95, 2.45)).max(axis=1)
    assert np.median(np.abs(beyond_the_wall)) < 1e-6
    assert np.abs(beyond_the_wall).max() < 0.05


@pytest.mark.parametrize("backwards", [False, True])
def test_each_beam_of_a_slow_scan_is_measured_from_where_the_robot_then_was(backwards):
    quick = Lidar(beams=5, noise=0, mount=Pose(0.1, 0.0, 0.3))
    slow = replace(quick, duration=0.2, backwards=backwards)
    shot = Simulator(ROOM, (2, 2, 0), lidar=slow, wheels=Wheels(noise=0), period=0.2).step(1, 1.5)
    flashes = Simulator(ROOM, (2, 2, 0), lidar=quick, period=0.05)
    scans = [flashes.scan(), *(flashes.step(1, 1.5).scan for _ in range(4))]
    ranges = np.array([scan.ranges for scan in scans])[:: -1 if backwards else 1]
    assert shot.scan.ranges == pytest.approx(ranges.diagonal(), abs=0.02)
    assert np.abs(shot.scan.ranges - scans[0].ranges).max() > 0.2
    assert (shot.scan.time_increment, shot.scan.scan_time) == (0.05, 0.2)
    assert (shot.time, *shot.pose, *shot.odometry) == pytest.approx((0, 2, 2, 0, 0, 0, 0))


def test_a_robot_with_a_slow_lidar_drives_the_same_way():
    slow, quick = (Simulator(ROOM, lidar=Lidar(duration=seconds)) for seconds in (0.08, 0))
    assert len(list(slow.wander(6))) == len(list(quick.wander(6)))
    assert slow.pose == quick.pose


def test_a_scan_cannot_take_longer_than_a_step():
    with pytest.raises(HpomdpError, match="takes 0 to"):
        Simulator(ROOM, lidar=Lidar(duration=0.2), period=0.1).frame()


def test_a_beam_that_meets_nothing_in_range_reads_inf():
    scan = Simulator(ROOM, (1, 2.5, 0)).scan(Lidar(beams=3, range_max=5, noise=0))
    assert scan.ranges == pytest.approx([1.9, math.inf, 1.9])


def test_exact_wheels_report_the_true_motion():
    simulator = Simulator(OFFICE_MAP, wheels=Wheels(noise=0))
    start = simulator.pose
    *_, last = simulator.wander(10)
    assert start.compose(last.odometry) == pytest.approx(last.pose)


def test_miscalibrated_wheels_stretch_and_veer():
    simulator = Simulator(ROOM, (1, 2, 0), wheels=Wheels(scale=1.2, veer=0.05, noise=0))
    frames = [simulator.frame(), *(simulator.step(0.5, 0) for _ in range(40))]
    reported = sum(math.dist(a.odometry[:2], b.odometry[:2]) for a, b in pairwise(frames))
    assert simulator.pose == pytest.approx((3, 2, 0))
    assert (reported, simulator.odometry.yaw) == pytest.approx((2.4, 0.1))


def test_a_parked_robots_odometry_stands_still():
    assert Simulator(ROOM).step(0, 0).odometry == (0, 0, 0)


def test_a_wall_stops_the_robot_at_any_speed_and_lets_it_back_away():
    simulator = Simulator(OFFICE_MAP, (8, 5, math.pi / 2))
    for speed in (20, *[0.5] * 30):
        assert simulator.step(speed, 0).pose.y < 5.85
    assert simulator.step(-2, 0).pose.y < 5.7


@pytest.mark.parametrize("period", [0.05, 0.5])
def test_a_route_leads_through_the_doors_to_its_goal(period):
    simulator = Simulator(OFFICE_MAP, (3.5, 1, 0), period=period)
    frames = list(simulator.go_to(24, 15))
    assert frames[-1].pose[:2] == pytest.approx((24, 15), abs=0.05)
    assert min(simulator.terrain.clearance(*frame.pose[:2]) for frame in frames) > 0.25


def test_a_goal_in_a_cupboard_is_refused():
    with pytest.raises(HpomdpError, match="no route"):
        next(Simulator(OFFICE_MAP).go_to(25.6, 10))


def test_the_seed_alone_decides_the_drive():
    def drive(seed, **options):
        return [frame.odometry for frame in Simulator(ROOM, seed=seed, **options).wander(3)]

    assert drive(1) == drive(1, people=3, lidar=Lidar(beams=8)) != drive(2)


def test_being_carried_leaves_no_trace_and_wandering_goes_on():
    simulator = Simulator(OFFICE_MAP)
    drive = simulator.wander(5)
    before = next(drive)
    simulator.carry()
    assert math.dist(before.pose[:2], simulator.pose[:2]) >= 10
    assert simulator.odometry == before.odometry
    assert len(list(drive)) >= 95


def test_people_only_ever_shorten_beams():
    crowded, empty = (Simulator(ROOM, lidar=EXACT, people=people) for people in (4, 0))
    drives = zip(crowded.wander(5), empty.wander(5), strict=True)
    shortened = np.array([free.scan.ranges - blocked.scan.ranges for blocked, free in drives])
    assert shortened.min() == 0
    assert 0.05 < (shortened > 0).mean() < 0.5


def test_a_lift_keeps_the_pose_within_its_cabin_and_adds_no_odometry():
    tower = example_tower()
    turned = replace(tower.links[0], stops=(Stop(0, Pose(2, 7, 0)), Stop(2, Pose(20, 9, 1))))
    frames = list(Simulator(replace(tower, links=(turned,)), (4, 5, 0)).take_lift(2))
    below = [frame for frame in frames if frame.floor == 0][-1]
    assert frames[-1].floor == 2
    assert frames[-1].odometry == pytest.approx(below.odometry)
    assert Pose(20, 9, 1).to(frames[-1].pose) == pytest.approx(Pose(2, 7, 0).to(below.pose))


def test_there_is_no_ride_from_outside_the_lift():
    with pytest.raises(HpomdpError, match="is not at"):
        Simulator(example_tower(), (10, 5, 0)).ride(1)


def test_fingerprints_depend_on_the_place_and_not_on_the_drive():
    def fingerprint(x, seed):
        return Simulator(OFFICE_MAP, (x, 5, 0), seed=seed).fingerprint()

    again, elsewhere = (np.abs(fingerprint(2, 0) - fingerprint(x, 1)).mean() for x in (2, 24))
    assert again < 4 < 8 < elsewhere
