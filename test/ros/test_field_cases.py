"""What real drivers send, published to the live node."""

import math
import time
from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import Quaternion
from nav_msgs.msg import OccupancyGrid, Odometry
from sensor_msgs.msg import LaserScan, PointCloud2
from std_msgs.msg import Bool, Float32
from support import bags
from support.live import OFFICE, assert_near, correction_of, map_of
from support.ros import wait_until
from tf2_msgs.msg import TFMessage

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.nav2 import read_map, write_map
from hpomdp_localizer.ros.conversions import cells_message, header, map_message, transform_message
from hpomdp_localizer.ros.qos import LATCHED, SENSOR
from hpomdp_localizer.sim.plan import Box, enclosure
from hpomdp_localizer.sim.simulator import Lidar


def with_scans(snapshots, change):
    return (snapshot._replace(scan=change(snapshot.scan)) for snapshot in snapshots)


def clockwise(scan):
    last = scan.angle_min + (len(scan.ranges) - 1) * scan.angle_increment
    return replace(
        scan, ranges=scan.ranges[::-1], angle_min=last, angle_increment=-scan.angle_increment
    )


def from_zero(scan):
    half = len(scan.ranges) // 2
    first = scan.angle_min + half * scan.angle_increment
    return replace(scan, ranges=np.roll(scan.ranges, -half), angle_min=first)


def ragged(scan):
    return replace(
        scan, ranges=scan.ranges[: -1 - int(scan.ranges.sum(where=scan.ranges < 9)) % 20]
    )


def full_of_holes(scan):
    ranges = scan.ranges.copy()
    ranges[0::10], ranges[1::10], ranges[2::10], ranges[3::50] = np.nan, 0, -np.inf, np.inf
    return replace(scan, ranges=ranges)


def blind(scan):
    return replace(scan, ranges=np.full(360, np.nan))


@pytest.mark.parametrize(
    "lidar",
    [Lidar(mount=Pose(0.3, -0.2, 2.0)), Lidar(mount=Pose(-0.1, 0.1, 0.7), upside_down=True)],
    ids=["turned and off centre", "upside down"],
)
def test_the_lidar_may_sit_anywhere(live, robot, lidar):
    live.start()
    robot(lidar=lidar).mount().connect().wander_until_found().assert_tracking()


def test_a_second_lidar_carries_on_when_the_first_sees_nothing(live, robot):
    live.start(extra_scan_topics=["rear_scan"])
    rear = Lidar(beams=180, field_of_view=math.pi, mount=Pose(-0.2, 0, math.pi))
    driver = robot(lidar=Lidar(range_min=11.9)).mount().mount(rear, "rear").connect()
    rear_scans = live.publisher(LaserScan, "rear_scan", SENSOR)
    for snapshot in driver.simulator.wander(10):
        answers = len(driver.drive([snapshot]).poses)
        behind = snapshot._replace(scan=driver.simulator.scan(rear))
        rear_scans.publish(driver.scan_message(behind, "rear"))
        wait_until(lambda answers=answers: len(driver.poses) > answers, "the rear scan's pose")
    driver.stand(1).assert_tracking()


@pytest.mark.parametrize("change", [clockwise, from_zero, ragged, full_of_holes])
def test_scans_may_be_laid_out_in_any_way(live, robot, change):
    live.start()
    driver = robot().mount().connect()
    driver.simulator.carry(Pose(8.0, 5.0, 0.0))  # so that only the changed scans can find it
    driver.drive(with_scans(driver.simulator.wander(10), change)).assert_tracking()


def test_a_scan_with_no_usable_beam_is_motion_alone(found):
    found.drive(with_scans(found.simulator.wander(1), blind))
    assert_near(found.pose, found.simulator.pose, metres=0.3)


def test_bad_messages_cost_one_warning_each_and_leave_the_belief(live, robot):
    live.start()
    found = robot(odometry="topic").mount().connect().wander_until_found()
    before = found.stand(10).pose
    for _ in range(3):
        now = found.simulator.step(0, 0)
        found.publish(
            found.scan_message(now._replace(scan=replace(now.scan, ranges=[1.0], range_max=0))),
            "scan",
        )
        empty = found.scan_message(now)
        empty.ranges = []
        found.publish(empty, "scan")
        found.publish(found.odometry_message(now._replace(odometry=Pose(math.nan))), "odom")
        unturned = found.odometry_message(now)
        unturned.pose.pose.orientation = Quaternion(w=0.0)
        found.publish(unturned, "odom")
        found.stand(1)
    assert_near(found.pose, before, metres=0.03)
    assert found.localized
    for cause in ("to 0.0", "not (0,)", "not finite", "quaternion is zero"):
        live.wait_for_log(cause)
        assert live.log().count(cause) == 1


@pytest.mark.parametrize("odometry", ["tf", "topic"])
def test_a_mount_latched_earlier_and_frames_with_a_slash_work(live, robot, odometry):
    driver = robot(odometry=odometry, prefix="/", lidar=Lidar(mount=Pose(yaw=1.0))).mount()
    live.start()
    assert driver.connect().wander_until_found().transform().child_frame_id == "odom"


def test_the_odometry_topic_is_heard_only_while_tf_has_none(live, found):
    subscribed = lambda: live.graph.probe.count_subscribers("/odom")  # noqa: E731
    found.stand_until(lambda: not subscribed(), "the topic to be dropped")
    found.odometry = "topic"
    found.simulator.time += 1  # for so long after its last word, TF is waited for
    answers = len(found.poses)
    wait_until(lambda: len(found.poses) > answers, "a pose by the topic", meanwhile=found.idler())
    assert subscribed()
    found.drive(found.simulator.wander(2)).assert_tracking()


def test_diagnostics_tell_no_scans_a_late_mount_and_skewed_clocks_apart(live, robot):
    live.start()
    driver = robot(lidar=Lidar(mount=Pose(yaw=1.0)))
    assert "scan" in live.diagnosis("no scans").message

    assert "'laser'" in live.diagnosis("missing frame", meanwhile=driver.idler()).message
    driver.mount().connect().wander_until_found()

    def stand_skewed():
        now = driver.simulator.step(0, 0)
        driver.send_odometry(now)
        driver.publish(driver.scan_message(now._replace(time=now.time + 60)), "scan")

    assert "ahead of" in live.diagnosis("skewed clocks", meanwhile=stand_skewed).message


def test_a_3d_lidar_is_heard_on_the_scan_topic(live, robot):
    live.start(cloud_min_height=-0.3)  # the lidar is level with the base frame, 0.5 m up

    def cloud(snapshot):
        points = np.pad(bags.rings(snapshot.scan).reshape(-1, 3), ((0, 0), (0, 1)))
        return cells_message(driver.header(snapshot.time, "laser"), points)

    driver = robot().mount()
    driver.scan_message = cloud
    driver.connect(PointCloud2).wander_until_found().assert_tracking()


def test_a_robot_with_no_odometry_gets_that_from_the_node_too(live, robot):
    live.start(use_odometry=False)
    driver, sent = robot().mount(), live.listen(Odometry, "odom")
    driver.send_odometry = lambda _: None
    driver.connect().drive(driver.simulator.go_to(24.0, 7.5)).stand(2).assert_tracking()
    moved = driver.transform("odom", lead=0)
    assert moved.child_frame_id == "base_link"
    pose = correction_of(driver.transform()).compose(correction_of(moved))
    assert_near(pose, driver.simulator.pose)
    wait_until(lambda: sent and sent[-1].header.stamp == moved.header.stamp, "all the odometry")
    assert max(message.twist.twist.linear.x for message in sent) == pytest.approx(0.5, abs=0.1)
    live.diagnosis("localized", meanwhile=driver.idler())


def test_odometry_below_the_base_gets_a_tree_with_one_root(live, robot):
    live.start()
    driver = robot().mount()

    def send_upside_down(snapshot):
        head = driver.header(snapshot.time, "base_link")
        stamped = transform_message(head, "odom", snapshot.odometry.inverse())
        driver.publish(TFMessage(transforms=[stamped]), "tf")

    driver.send_odometry = send_upside_down
    driver.connect().drive(driver.simulator.go_to(24.0, 7.5)).stand(2).assert_tracking()
    assert_near(correction_of(driver.transform(lead=0)), driver.simulator.pose)
    assert {each.child_frame_id for each in driver.corrections} == {"base_link"}


def test_a_rival_transform_and_late_inputs_are_named(live, found):
    idle = found.idler()

    def stand_beside_amcl():
        rival = transform_message(found.header(0, "map"), "odom", Pose(1.0))
        found.publish(TFMessage(transforms=[rival]), "tf")
        idle()

    assert "'map' to 'odom'" in live.diagnosis("rival transform", stand_beside_amcl).message

    def stand_late():
        found.epoch = time.time() - 4 - found.simulator.time - found.simulator.period
        idle()

    live.diagnosis("late inputs: scans arrive 4.", stand_late)
    lost = live.listen(Bool, "~/lost")
    wait_until(lambda: lost and lost[-1].data, "the lock", meanwhile=stand_late)
    assert found.localized


def test_a_map_whose_origin_is_turned_gives_poses_in_its_frame(live, robot, tmp_path):
    turned = replace(read_map(OFFICE), origin=Pose(5.0, -3.0, 0.7))
    write_map(tmp_path / "turned.yaml", turned)
    live.start(map=tmp_path / "turned.yaml")
    robot(None, turned).mount().connect().wander_until_found().assert_tracking()


def test_on_the_wrong_map_it_is_never_localized(live, robot):
    live.start()
    pillars = (Box(x, y, x + 0.6, y + 0.6) for x, y in [(2, 2), (5, 1), (4, 4.5), (7, 3)])
    driver = robot(None, map_of(*enclosure(9, 7), *pillars)).mount().connect()
    driver.drive(driver.simulator.wander(15))
    assert not any(verdict.data for verdict in driver.verdicts) and not driver.corrections


def test_it_stays_localized_among_people(live, found):
    def crowded(scan):
        ranges = scan.ranges.copy()
        for first in (10, 130, 250):
            ranges[first : first + 36] = np.minimum(ranges[first : first + 36], 0.5)
        return replace(scan, ranges=ranges)

    verdicts = live.latched(Bool, "~/localized")
    found.drive(with_scans(found.simulator.wander(8), crowded)).assert_tracking()
    assert verdicts == [Bool(data=True)]


def test_in_a_long_corridor_the_cell_is_unsure_and_half_an_hour_parked_adds_nothing(live, robot):
    corridor = map_of(*enclosure(30, 2))
    live.start(map="")
    live.publisher(OccupancyGrid, "map", LATCHED).publish(map_message(header(0, "map"), corridor))
    driver = robot(Pose(14, 1, 0), corridor, lidar=Lidar(range_max=4.0)).mount().connect()
    driver.drive(driver.simulator.go_to(16, 1))
    covariance = driver.poses[-1].pose.covariance
    assert not driver.localized and covariance[0] > 25 * covariance[7]
    assert sum(p for path, p in live.places()().items() if "/corridor" in path) > 0.99

    confidences = live.listen(Float32, "~/confidence")
    before = driver.stand(20).pose
    driver.simulator.period = 18.0
    assert_near(driver.stand(100).pose, before, metres=0.1)
    wait_until(lambda: len(confidences) == 120, "each scan's confidence")
    assert confidences[-1].data <= confidences[19].data + 1e-3


def test_one_false_cue_does_not_move_the_robot(live, found):
    everywhere = [path for path in live.places()() if "/" in path]
    elsewhere = next(
        f"ground/room_{n}" for n in range(1, 9) if f"ground/room_{n}" not in everywhere[:3]
    )
    live.cue({elsewhere: 1.0})
    live.cue({"no such place": 1.0})
    live.wait_for_log("unknown place")
    found.stand(2).assert_tracking()


def test_odometry_that_jumps_to_zero_is_no_motion(live, found):
    found.drive(found.simulator.go_to(24.0, 7.5))
    verdicts = live.latched(Bool, "~/localized")
    found.simulator.odometry = Pose()
    found.stand(2).assert_tracking()
    assert math.dist(correction_of(found.transform())[:2], (24.0, 7.5)) < 0.2
    assert verdicts == [Bool(data=True)]


def test_a_late_scan_is_skipped_and_a_clock_that_jumps_back_starts_anew(live, found):
    late = found.simulator.frame()
    found.drive(found.simulator.wander(1)).publish(found.scan_message(late), "scan")
    live.wait_for_log("older than")
    stamps = [(pose.header.stamp.sec, pose.header.stamp.nanosec) for pose in found.stand(1).poses]
    assert stamps == sorted(stamps)

    found.stand(40).epoch -= 10
    found.send(found.simulator.step(0, 0))  # one old stamp is only a late message
    found.stand(2).drive(found.simulator.wander(1)).assert_tracking()
