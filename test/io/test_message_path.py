import gc
import math
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import bags

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.message_path import MessagePath
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import SECOND
from hpomdp_localizer.robot.scan import Scan

SCAN = Scan(np.array([1.0, 2.0, 8.0]), -1.0, 1.0, 0.1, 10.0)
BEAM = Scan(np.array([1.0]), 0.0, 0.0, 0.1, 4.0)


def ns(seconds):
    return bags.EPOCH + round(seconds * SECOND)


class Robot:
    """Sends messages down a path, at times in seconds, and keeps what comes out."""

    def __init__(self, mount=Pose(), **wiring):
        self.frames, self.warnings = [], []
        self.path = MessagePath(Wiring(**wiring), self.warnings.append)
        self._inputs = {source.topic: source for source in self.path.wiring.inputs()}
        if mount:
            self.mount("laser", mount)

    def send(self, topic, message, time=0.0):
        self.frames += self.path.receive(self._inputs[topic], message, ns(time))

    def mount(self, frame, pose=Pose(), parent="base_link"):
        self.send("/tf_static", bags.tf(0, parent, frame, pose))

    def odom(self, time, *pose):
        self.send("odom", bags.odometry(ns(time), Pose(*pose)), time)

    def tf(self, time, *pose, child="base_link"):
        self.send("/tf", bags.tf(ns(time), "odom", child, Pose(*pose)), time)

    def scan(self, time, topic="scan", frame="laser", skew=0.0, **changes):
        self.send(topic, bags.laser_scan(ns(time + skew), replace(SCAN, **changes), frame), time)

    def drive(self, start, stop, **scan):
        for time in np.arange(start, stop, 0.1).tolist():
            self.odom(time, time)
            self.scan(time, **scan)

    def state(self, time):
        return self.path.health(ns(time)).state


def test_a_scan_waits_for_odometry_and_is_placed_between_two_poses():
    robot = Robot(Pose(0.2, 0.0, 1.0))
    robot.odom(0.0, 1.0, 0.0, 3.0)
    robot.scan(0.075)
    assert not robot.frames
    robot.odom(0.1, 1.1, 0.0, -3.0)
    (frame,) = robot.frames
    assert frame.nanoseconds == ns(0.075)
    assert frame.odometry == pytest.approx((1.075, 0.0, -3.0 - (math.tau - 6) / 4))
    assert frame.scans[0].mount == pytest.approx((0.2, 0.0, 1.0))


def test_fast_odometry_is_extrapolated_rather_than_waited_for():
    robot = Robot()
    robot.odom(0.0, 1.0)
    robot.odom(0.01, 1.01)
    robot.scan(0.015)
    assert robot.frames[0].odometry.x == pytest.approx(1.015)


def test_tf_comes_before_the_topic_which_stands_in_when_tf_stops():
    robot = Robot()
    for time in range(6):
        robot.odom(time, 10.0 + time)
        if time < 3:
            robot.tf(time, time)
        robot.scan(time)
    assert [frame.odometry.x for frame in robot.frames] == [0, 1, 2, 13, 14, 15]
    assert [frame.restarted for frame in robot.frames] == [0, 0, 0, 1, 0, 0]


def test_no_motion_is_lost_between_two_sources_that_agree():
    robot = Robot()
    for time in range(0, 12, 2):
        robot.odom(time, time)
        if time % 4:
            robot.scan(time)  # before its transform, so the topic stands in
        robot.tf(time, time)
        if not time % 4:
            robot.scan(time)
    assert [frame.odometry.x for frame in robot.frames] == list(range(0, 12, 2))
    assert not any(frame.restarted for frame in robot.frames)


def test_the_pose_is_that_of_the_base_frame_asked_for():
    robot = Robot(Pose(0.3), base_frame="/base_link")
    robot.mount("base_link", Pose(0.1), parent="base_footprint")
    robot.send("/tf", bags.tf(ns(0), "map", "odom", Pose(50.0, 50.0)))
    robot.tf(0, 1.0, 0.0, math.pi / 2, child="base_footprint")
    robot.scan(0)
    assert robot.frames[0].odometry == pytest.approx((1.0, 0.1, math.pi / 2))
    assert robot.frames[0].scans[0].mount == pytest.approx((0.3, 0.0, 0.0))
    assert (robot.path.odom_frame, robot.path.base_frame) == ("odom", "base_link")


def tilted(stamp, parent, child, pose, roll):
    message = bags.tf(stamp, parent, child, pose)
    turn = Rotation.from_euler("xz", [roll, pose.yaw]).as_quat()
    message.transforms[0].transform.rotation = bags.message("geometry_msgs/Quaternion", *turn)
    return message


@pytest.mark.parametrize("topic", ["/tf", "odom"])
def test_static_links_may_lie_on_either_side_of_the_moving_one(topic):
    """As under a lidar odometry, whose own frames are upside down here."""
    robot = Robot(Pose(0.1))
    robot.send("/tf_static", tilted(0, "odom", "camera_init", Pose(0.3), math.pi))
    robot.send("/tf_static", tilted(0, "body", "base_link", Pose(-0.3), math.pi))
    body = Pose(2.0, -1.0, -math.pi / 2)
    on_tf = bags.tf(ns(0), "camera_init", "body", body)
    robot.send(
        topic, on_tf if topic == "/tf" else bags.odometry(ns(0), body, "camera_init", "body")
    )
    robot.scan(0)
    assert robot.frames[0].odometry == pytest.approx((2.3, 0.7, math.pi / 2))
    assert robot.frames[0].scans[0].mount == pytest.approx((0.1, 0, 0))
    assert (robot.path.odom_frame, robot.path.base_frame) == ("odom", "base_link")
    assert robot.path.kinematics.body_root() is None


def test_the_odometry_frame_may_be_a_child_of_the_base():
    robot = Robot()
    robot.mount("base_link", Pose(0.1), parent="chassis")
    for time in (0, 1):
        robot.send("/tf", bags.tf(ns(time), "base_link", "odom", Pose(1.0, time, 0.5).inverse()))
    robot.scan(0.5)
    assert robot.frames[0].odometry == pytest.approx((1.0, 0.5, 0.5))
    assert robot.path.kinematics.body_root() == ("chassis", pytest.approx((-0.1, 0, 0)))


def test_a_transform_of_our_own_is_told_from_a_rivals_with_the_same_stamp():
    robot = Robot()
    robot.path.rivals.sent("odom", ns(1), 2.0)
    robot.send("/tf", bags.tf(ns(1), "map", "odom", Pose(2.0)))
    assert robot.path.rivals.parent_of("odom", ns(1)) is None
    robot.send("/tf", bags.tf(ns(1), "map", "odom", Pose(2.01)))
    assert [robot.path.rivals.parent_of("odom", ns(time)) for time in (1, 9)] == ["map", None]
    robot.mount("odom", parent="world")
    assert robot.path.rivals.parent_of("odom", ns(99)) == "world"


@pytest.mark.parametrize(("lag", "state"), [(0.5, "ok"), (4, "late inputs"), (1e6, "ok")])
def test_inputs_that_all_come_late_are_named_unless_they_keep_another_clock(lag, state):
    robot = Robot()
    robot.send("odom", bags.odometry(ns(-lag), Pose()))
    robot.scan(0, skew=-lag)
    assert robot.state(0) == state


def test_a_pose_cue_waits_for_the_scans_to_reach_its_stamp():
    robot = Robot()
    robot.drive(0, 0.15)
    for stamp in (ns(0.25), ns(0.05), 0, ns(60)):
        robot.send("~/pose_cue", bags.pose_cue(stamp, Pose(1, 2, 3), (1, 1, 1)), 0.1)
    robot.drive(0.2, 0.35)
    cues = [frame.pose_cue and frame.pose_cue.stamp for frame in robot.frames]
    assert cues == [None, None, ns(0.05) / SECOND, None, None, None, ns(0.25) / SECOND]
    assert robot.frames[3].pose_cue.pose == pytest.approx((1, 2, 3))
    assert "ahead of the scans" in robot.warnings[0]


def test_a_pose_cue_may_name_a_floor_and_lack_a_heading_but_not_be_in_another_frame():
    robot = Robot()
    for frame in ("/map/second", "mapping"):
        robot.send("~/pose_cue", bags.pose_cue(0, Pose(1, 2), (0.1, 0.2, 0), frame))
    ((_, covariance, floor, _),) = (frame.pose_cue for frame in robot.frames)
    assert (floor, list(covariance.diagonal())) == ("second", [0.1, 0.2, math.inf])
    assert "'mapping', not 'map'" in robot.warnings[0]


def test_another_robots_odometry_is_left_alone():
    robot = Robot(None)
    robot.mount("b/laser", parent="b/base_link")
    for name, x in (("a", 1.0), ("b", 2.0)):
        robot.send("/tf", bags.tf(ns(0), f"{name}/odom", f"{name}/base_link", Pose(x)))
    robot.scan(0, frame="b/laser")
    assert (robot.frames[0].odometry.x, robot.path.odom_frame) == (2.0, "b/odom")


def test_a_second_lidar_is_moved_to_the_pose_of_the_first():
    robot = Robot(scan_topics=("scan", "rear"))
    robot.mount("rear", Pose(-0.5, 0.0, 3.0))
    robot.odom(0.0, 1.0)
    robot.odom(0.1, 1.1)
    robot.scan(0.0, "rear", "rear")
    robot.scan(0.1)
    mounts = [scan.mount for scan in robot.frames[-1].scans]
    assert np.array(mounts) == pytest.approx(np.array([(-0.6, 0.0, 3.0), (0.0, 0.0, 0.0)]))


def test_a_lidar_with_no_frame_does_not_hold_up_the_other():
    robot = Robot(scan_topics=("scan", "rear"))
    robot.scan(0.0, "rear", "rear")
    robot.drive(0, 0.25)
    assert len(robot.frames) == 3
    assert robot.state(0.2) == "missing frame"


def test_a_ring_makes_one_frame_a_round():
    robot = Robot(None, scan_topics=(), range_topics=("ring",))
    for sensor in range(4):
        robot.mount(f"sonar_{sensor}", Pose(yaw=sensor - 2.0))
    for tick in range(13):
        robot.odom(tick / 40)
        robot.send("ring", bags.sonar(ns(tick / 40), BEAM, f"sonar_{tick % 4}"), tick / 40)
    assert [len(frame.scans) for frame in robot.frames] == [1, 4, 4, 4]
    assert [scan.mount.yaw for scan in robot.frames[-1].scans] == pytest.approx([-2, -1, 0, 1])


def test_a_sensor_that_looks_at_the_floor_is_skipped():
    robot = Robot(None)
    downward = bags.tf(0, "base_link", "laser")
    downward.transforms[0].transform.rotation.y = 1.0
    robot.send("/tf_static", downward)
    robot.drive(0, 0.2)
    assert not robot.frames
    assert robot.warnings == ["skipped a message on scan: its frame is not level"]


def test_the_laser_range_limits_narrow_a_scan():
    robot = Robot(laser_min_range=1.5, laser_max_range=5.0)
    robot.drive(0, 0.1, ranges=np.array([1.0, 2.0, 8.0, 11.0]))  # the last is masked by a filter
    (scan,) = robot.frames[0].scans
    assert (scan.range_min, scan.range_max, list(scan.ranges)) == (1.5, 5.0, [1, 2, math.inf, 11])


def test_a_scan_waits_for_the_odometry_of_its_last_beam_until_the_next_is_ready():
    robot = Robot()
    robot.odom(0.0, 1.0)
    robot.scan(0.0, time_increment=0.05)
    robot.odom(0.05, 1.05, 0.0, 0.1)
    assert not robot.frames
    robot.odom(0.1, 1.1, 0.0, 0.2)
    assert robot.frames[0].scans[0].sweep == pytest.approx((0.1, 0.0, 0.2), abs=1e-6)

    robot.scan(0.1, time_increment=0.05)
    robot.scan(0.2, time_increment=0.05)
    for time in (0.3, 5.2):  # the odometry has stopped
        robot.scan(time, time_increment=0.05)
    (scan,) = robot.frames[1].scans
    assert (scan.sweep, scan.scan_time) == (None, pytest.approx(0.1))


def test_odometry_that_is_too_late_for_a_sweep_holds_up_one_scan_only():
    robot = Robot()
    robot.drive(0, 0.1, time_increment=0.04)
    assert [len(robot.path.hurry()) for _ in range(2)] == [0, 1]
    robot.drive(0.1, 0.35, time_increment=0.04)
    assert len(robot.frames) == 3


@pytest.mark.parametrize("nonsense", [math.nan, math.inf, 100.0])
def test_beam_times_that_cannot_be_are_left_out(nonsense):
    robot = Robot()
    robot.drive(0, 0.1, time_increment=nonsense, scan_time=nonsense)
    (scan,) = robot.frames[0].scans
    assert (scan.time_increment, scan.scan_time, scan.sweep) == (0, 0, None)


@pytest.mark.parametrize("lag", [0.01, 0.0, -0.03], ids=["in turn", "same stamps", "late"])
@pytest.mark.parametrize("apart", [(0.3, 0, 0), (0, 2.5, 0), (0, 0, 0.5)])
def test_two_publishers_of_odometry_are_named_and_neither_is_believed(apart, lag):
    robot = Robot()
    for tick in range(500):
        time = tick / 50
        robot.tf(time, 5 + time / 2)
        if tick % 5 == 0:
            if tick < 100:
                robot.tf(time + lag, *np.add((5 + time / 2, 0, 0), apart))
            robot.scan(time)
        if tick == 100:
            assert robot.state(time) == "rival odometry"
    assert all(frame.odometry is None for frame in robot.frames[5:20])
    assert robot.state(time) == "ok"
    assert robot.frames[-1].odometry.x == pytest.approx(9.95)


def test_a_robot_that_shunts_to_and_fro_has_no_rival():
    robot = Robot()
    for tick in range(100):
        robot.tf(tick / 10, 5 + 0.5 * math.sin(tick / 2), 0.0, math.sin(tick / 2))
        robot.scan(tick / 10)
    assert all(frame.odometry and not frame.restarted for frame in robot.frames)


def test_a_vector_goes_with_the_next_scan_or_alone_once_scans_stop():
    robot = Robot(reading_topics={"compass": "mag"})
    field = bags.header(0, ""), bags.vector3(3, 4, math.inf), np.ones(9)
    robot.drive(0, 0.1)
    robot.send("mag", bags.message("sensor_msgs/MagneticField", *field))
    robot.drive(0.1, 0.25)
    robot.odom(5.0, 0.5)
    robot.send("mag", bags.array([4, 5, 6]), 5.0)
    assert [list(frame.readings) for frame in robot.frames] == [[], ["compass"], [], ["compass"]]
    np.testing.assert_equal(robot.frames[1].readings["compass"], [5, np.nan])
    assert (robot.frames[-1].scans, robot.frames[-1].odometry.x) == ((), 0.5)


@pytest.mark.parametrize("stamp", [None, 5], ids=["Twist", "TwistStamped"])
def test_velocity_commands_stand_in_for_odometry_until_they_run_out(stamp):
    robot = Robot(None, scan_topics=(), motion="cmd_vel", cmd_vel_topic="cmd_vel")
    for tick in range(16):
        robot.send("cmd_vel", bags.twist(1.0, 1.0, stamp), tick / 10)
    robot.send("cmd_vel", bags.twist(stamp=stamp), 60.0)
    on_the_circle = math.sin(2.0), 1 - math.cos(2.0), 2.0
    assert robot.frames[-1].odometry == pytest.approx(on_the_circle, abs=0.01)


@pytest.mark.parametrize(
    ("poses", "jumps"),
    [
        ([(0.3, 0, 0), (0.31, 0, 0), (0, 0, 0)], True),
        ([(0, 0, 1.0), (0, 0, 1.01), (0, 0, 0)], True),
        ([(5, 5, 0), (5.1, 5, 0), (9, 9, 0)], True),
        ([(-0.2, 0, 0), (-0.1, 0, 0), (0, 0, 0)], False),
        ([(-1.1, 0, 0), (-0.8, 0, 0), (0.25, 0, 0)], False),
    ],
    ids=["back to zero", "heading back to zero", "far away", "through zero", "past zero"],
)
def test_a_jump_of_the_odometry_is_told_from_motion(poses, jumps):
    robot = Robot()
    for tick, pose in enumerate(poses):
        robot.odom(tick / 10, *pose)
    for time in (0.1, 0.15, 0.2):
        robot.scan(time)
    assert [frame.restarted for frame in robot.frames] == [False, False, jumps]
    assert (robot.frames[1].odometry == robot.frames[0].odometry) == jumps
    assert any("a jump of the odometry" in warning for warning in robot.warnings) == jumps


def test_one_stamp_far_in_the_future_does_not_stop_the_scans():
    robot = Robot()
    robot.drive(0, 1)
    robot.scan(1.0, skew=1e6)
    robot.drive(1.1, 2)
    assert robot.frames[-1].stamp == pytest.approx(ns(1.9) / SECOND, abs=1e-3)
    assert len(robot.frames) + robot.path.skipped.total() == 20


def test_health_tells_the_faults_apart():
    silent, lost, blind, well = Robot(), Robot(), Robot(None), Robot()
    silent.odom(0)
    lost.scan(0)
    blind.drive(0, 1)
    well.drive(0, 1)
    assert [robot.state(1) for robot in (silent, lost, blind, well)] == [
        "no scans",
        "no odometry",
        "missing frame",
        "ok",
    ]
    assert "'base_link' to 'laser'" in blind.path.health(ns(1)).detail
    assert well.state(10) == "no scans"


@pytest.mark.parametrize("skew", [-3600, -3, 3, 3600])
def test_health_sees_skewed_clocks(skew):
    robot = Robot()
    robot.drive(0, 8, skew=skew)
    state, detail = robot.path.health(ns(8))
    assert state == "skewed clocks"
    assert f"{abs(skew)}.0 s {'ahead of' if skew > 0 else 'behind'}" in detail


@pytest.mark.parametrize("frame", ["laser", "unknown"])
def test_memory_stays_flat(frame):
    robot, blocks = Robot(), []
    odometry, scan = bags.odometry(0, Pose(1.0)), bags.laser_scan(0, SCAN, frame)
    for tick in range(3 * 2048):
        robot.send("odom", replace(odometry, header=bags.header(ns(tick), "odom")))
        robot.send("scan", replace(scan, header=bags.header(ns(tick), frame)))
        robot.frames.clear()
        if tick % 2048 == 2047:
            gc.collect()
            blocks.append(sys.getallocatedblocks())
    assert blocks[2] - blocks[1] < 200
