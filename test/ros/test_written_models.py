"""The node on written models, and on sensors other than a lidar."""

import math

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import MagneticField, Range
from std_msgs.msg import String
from support.live import assert_near, map_of
from support.ros import wait_until

from hpomdp_localizer import load_model
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.ros.qos import SENSOR
from hpomdp_localizer.sim.plan import enclosure
from hpomdp_localizer.sim.simulator import Lidar


@pytest.fixture
def corridor(tmp_path):
    """Writes a model of four cells of a metre, with more keys."""

    def write(cells=None, **keys):
        path = tmp_path / "corridor.yaml"
        hall = {"length": 4, "direction": "east"} | (cells or {})
        path.write_text(yaml.safe_dump({"corridors": {"hall": hall}, "success": 0.99} | keys))
        return path

    return write


def test_named_actions_and_symbols_give_the_models_own_belief(live):
    path = shipped("murphy_corridors.yaml")
    live.start(map=path)
    places = live.places()
    assert [places()[f"corridor_1/{cell}"] for cell in (1, 2)] == pytest.approx([0.25, 0])
    actions, symbols = live.publisher(String, "~/action"), live.publisher(String, "~/observation")

    symbols.publish(String(data="c"))
    wait_until(lambda: places()["corridor_1/3"] > 0.9)
    actions.publish(String(data="right"))
    wait_until(lambda: places()["corridor_2"] > 0.5)
    expected = load_model(path).filter(["c", None], actions=["right"])
    assert places()["corridor_2/1"] == pytest.approx(
        expected.probability("corridor_2/1")[-1], abs=0.01
    )

    actions.publish(String(data="jump"))
    live.wait_for_log("unknown action 'jump'")
    symbols.publish(String(data="d"))
    wait_until(lambda: places()["corridor_2/1"] > 0.99)
    assert live.says("~/place").startswith("corridor_2")
    assert not live.graph.probe.count_subscribers("/scan")


def test_a_cue_moves_a_written_models_belief(live):
    live.start(map=shipped("murphy_four_corridors.yaml"))
    places = live.places()
    live.cue({"corridor_3": 0.99})
    wait_until(lambda: places()["corridor_3"] > 0.9)


def test_actions_come_from_odometry_and_walls_from_scans(live, robot, corridor):
    ways = {"actions": {"source": "odometry"}, "sensors": {"walls": {"walls_within": 0.8}}}
    live.start(map=corridor(orientation=False, sensors={"walls": {"percept": "walls"}}, robot=ways))
    places = live.places()
    driver = robot(Pose(1.5, 0.5, 0), map_of(*enclosure(4, 1))).mount().connect()
    driver.drive(driver.simulator.go_to(3.55, 0.5))
    wait_until(lambda: places()["hall/4"] > 0.9)
    assert not driver.corrections


@pytest.mark.parametrize("kind", [Twist, TwistStamped])
def test_actions_come_from_cmd_vel_of_either_type(live, corridor, kind):
    live.start(map=corridor(robot={"actions": {"source": "cmd_vel"}}))
    places, command = live.places(), kind()
    getattr(command, "twist", command).linear.x = 5.0
    base = live.publisher(kind, "cmd_vel")
    wait_until(lambda: places()["hall/4"] > 0.9, meanwhile=lambda: base.publish(command))


def test_vectors_come_from_a_topic_of_any_type(live, corridor):
    cells = {"emits": [{"mean": [x, 0, 0], "deviation": 0.1} for x in range(4)]}
    ways = {"sensors": {"field": {"topic": "imu/mag"}}}
    live.start(map=corridor(cells, sensors={"field": {"channels": 3}}, robot=ways))
    places, reading = live.places(), MagneticField()
    reading.magnetic_field.x = 2.0
    sensor = live.publisher(MagneticField, "imu/mag")
    wait_until(lambda: places()["hall/3"] > 0.9, meanwhile=lambda: sensor.publish(reading))


def test_a_ring_of_sonars_finds_the_robot_on_a_map(live, robot):
    names = [f"sonar_{number}" for number in range(12)]
    live.start(scan_topic="", range_topics=names)
    driver = robot(lidar=Lidar(beams=12, range_max=6.0))
    for name, yaw in zip(names, (np.arange(12) - 5.5) * math.tau / 12, strict=True):
        driver.mount(Lidar(mount=Pose(yaw=yaw)), name)
    driver.send_odometry(driver.simulator.frame())  # makes its publishers before the drive
    sonars = [live.publisher(Range, name, SENSOR) for name in names]
    for snapshot in driver.simulator.wander(30):
        driver.send_odometry(snapshot)
        for name, sonar, metres in zip(names, sonars, snapshot.scan.ranges.tolist(), strict=True):
            head = driver.header(snapshot.time, name)
            sonar.publish(Range(header=head, min_range=0.05, max_range=6.0, range=metres))
        driver.await_pose(snapshot)
        if driver.localized:
            break
    assert driver.localized
    assert_near(driver.pose, driver.simulator.pose, metres=0.6, radians=0.4)
