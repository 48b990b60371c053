"""The node as a stand-in for AMCL, and beside it."""

import signal

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.srv import GetState
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Empty
from support.live import (
    NODE,
    OFFICE,
    START,
    Drivers,
    assert_near,
    correction_of,
    initial_pose,
    pose_of,
    seconds,
    simulator,
)
from support.ros import START_TIMEOUT, wait_until
from tf2_msgs.msg import TFMessage

from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.nav2 import read_map
from hpomdp_localizer.ros.conversions import header, map_message, transform_message
from hpomdp_localizer.ros.qos import LATCHED

ELSEWHERE = Pose(2.0, 14.5, 0.0)
AMCL_FILE = """
/robot/amcl:
  ros__parameters:
    alpha1: 0.2
    max_particles: 2000
    robot_model_type: nav2_amcl::DifferentialMotionModel
    base_frame_id: base_link
    odom_frame_id: odom
    laser_max_range: 100
    transform_tolerance: 0.5
    set_initial_pose: true
    initial_pose: {x: 21, y: 8.0, z: 0.0, yaw: 0.5}
"""


def test_it_finds_the_robot_and_says_where_at_every_level(live, found):
    trusted = live.latched(PoseWithCovarianceStamped, "amcl_pose")
    clouds = live.latched(PointCloud2, "~/belief/cells")
    places = live.places()
    truth = found.simulator

    assert_near(pose_of(trusted[-1]), truth.pose)
    assert trusted[-1].header == found.poses[-1].header
    assert 0 < trusted[-1].pose.covariance[0] < 0.1 and 0 < trusted[-1].pose.covariance[35] < 0.1

    correction = found.transform(lead=1.0)
    assert correction.child_frame_id == "odom"
    assert_near(correction_of(correction).compose(truth.odometry), truth.pose)

    assert list(places().values()) == sorted(places().values(), reverse=True)
    assert places()["ground"] == pytest.approx(1) and places()[live.says("~/place")] > 0.4
    cells = np.frombuffer(clouds[-1].data, np.float32).reshape(-1, 4)
    assert cells[:, 3] @ cells[:, :2] == pytest.approx(truth.pose[:2], abs=0.5)


def test_it_runs_as_amcl_in_a_namespace_on_amcls_file_and_a_map_server(graph, tmp_path):
    (tmp_path / "nav2.yaml").write_text(AMCL_FILE)
    names = ["__node:=amcl", "__ns:=/robot", "/tf:=tf", "/tf_static:=tf_static"]
    remaps = [word for name in names for word in ("-r", name)]
    node = graph.start(NODE, arguments=[*remaps, "--params-file", tmp_path / "nav2.yaml"])
    graph.publisher(OccupancyGrid, "/robot/map", LATCHED).publish(
        map_message(header(0, "map"), read_map(OFFICE))
    )
    state = graph.call(GetState, "/robot/amcl/get_state", timeout=START_TIMEOUT)
    assert state.current_state.label == "active"

    robot = Drivers(graph, simulator(), node="/robot/amcl").mount().connect()
    robot.stand_until(lambda: robot.localized)
    assert_near(pose_of(graph.latest(PoseWithCovarianceStamped, "/robot/amcl_pose")), START)
    assert robot.transform(lead=0.5)
    assert node.log().count("alpha1, initial_pose.z, max_particles, robot_model_type") == 1

    assert node.stop(signal.SIGTERM) == 0
    assert "Traceback" not in node.log()
    assert (graph.home / "hpomdp_localizer/robot/amcl.json").is_file()


def test_a_wrong_initial_pose_is_recovered_from_though_it_is_repeated(live, found):
    publisher = live.publisher(PoseWithCovarianceStamped, "initialpose")
    publisher.publish(initial_pose(ELSEWHERE))
    wait_until(lambda: not found.localized)
    before = seconds(found.transform())
    for snapshot in found.simulator.wander(10):
        publisher.publish(initial_pose(ELSEWHERE))
        found.drive([snapshot])
    found.assert_tracking()
    for stamped in found.corrections_after(before):
        assert_near(correction_of(stamped), START, metres=2, radians=0.3)


@pytest.mark.parametrize(
    ("message", "cause"),
    [(initial_pose(ELSEWHERE, "odom"), "its frame"), (initial_pose(Pose(np.nan)), "not finite")],
    ids=["frame", "nan"],
)
def test_a_bad_initial_pose_changes_nothing(live, found, message, cause):
    live.publisher(PoseWithCovarianceStamped, "initialpose").publish(message)
    live.wait_for_log(cause)
    found.stand(1).assert_tracking()


def test_the_services_start_again_and_look_again(live, found):
    places = live.places()
    live.graph.call(Empty, "reinitialize_global_localization")
    assert not found.localized
    wait_until(lambda: len(places()) > 10, "a wide belief")
    found.wander_until_found()

    found.stand(20).simulator.carry(ELSEWHERE)
    for _ in range(50):
        live.graph.call(Empty, "request_nomotion_update")
        found.stand(1)
    assert_near(found.pose, ELSEWHERE, metres=0.5)


def test_a_holonomic_base_is_tracked_sideways(live, robot):
    live.start()
    base = robot(Pose(8.0, 5.0, np.pi / 2)).mount().connect()
    base.drive(base.simulator.step(0, 0, sideways=-0.5) for _ in range(60))
    assert base.simulator.pose.x > 16
    base.assert_tracking()


def test_the_map_can_be_swapped_and_a_bad_one_changes_nothing(live, robot):
    live.start(map="")
    assert "waiting for a map" in live.diagnosis("no map").message
    server = live.publisher(OccupancyGrid, "map", LATCHED)
    server.publish(map_message(header(0, "map"), read_map(shipped("tower/first.yaml"))))
    driver = robot().mount().connect()

    server.publish(map_message(header(0, "map"), read_map(OFFICE)))
    wait_until(lambda: live.log().count("loaded /map") == 2, timeout=START_TIMEOUT)
    driver.wander_until_found()

    server.publish(OccupancyGrid())
    live.wait_for_log("0 pixels")
    driver.stand(1).assert_tracking()


def test_as_a_companion_it_corrects_amcl_only_when_that_is_wrong(live, robot):
    live.start(companion=True)
    advice = live.listen(PoseWithCovarianceStamped, "initialpose")
    driver = robot().mount().connect().wander_until_found()

    def now():
        return seconds(driver.poses[-1])

    def advice_after(time):
        return wait_until(lambda: [a for a in list(advice) if seconds(a) > time], "an initial pose")

    found_at = now()
    driver.stand(20)
    assert_near(pose_of(advice_after(found_at)[0]), driver.simulator.pose)
    assert not driver.corrections and not live.graph.probe.count_publishers("/amcl_pose")

    def amcl_says(pose, steps):
        for _ in range(steps):
            correction = pose.compose(driver.simulator.odometry.inverse())
            stamped = transform_message(header(0, "map"), "odom", correction)
            driver.publish(TFMessage(transforms=[stamped]), "tf")
            driver.stand(1)

    amcl_says(driver.simulator.pose, 10)
    right_from = now()
    amcl_says(driver.simulator.pose, 30)
    wrong_from = now()
    amcl_says(ELSEWHERE, 10)
    first = advice_after(right_from)[0]
    assert seconds(first) > wrong_from
    assert_near(pose_of(first), driver.simulator.pose)
    assert "starting from" not in live.log()
