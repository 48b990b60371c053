import math
from itertools import pairwise

import pytest
import rclpy
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String
from std_srvs.srv import Trigger
from support.live import pose_of, seconds
from support.ros import START_TIMEOUT, wait_until
from tf2_msgs.msg import TFMessage

from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.ros.conversions import planar_pose
from hpomdp_localizer.ros.qos import STATIC_TRANSFORMS

NODE = "hpomdp_localizer.ros.simulator_node"
TOWER = shipped("tower/building.yaml")


def latest_truth(graph):
    heard = graph.listen(PoseStamped, "simulator/truth")
    wait_until(lambda: heard, "the simulator", START_TIMEOUT)
    return lambda: planar_pose(heard[-1].pose.position, heard[-1].pose.orientation)


def speed(before, after):
    return math.dist(pose_of(before)[:2], pose_of(after)[:2]) / (seconds(after) - seconds(before))


def test_it_wanders_and_being_carried_leaves_no_trace_in_odometry(graph):
    node = graph.start(NODE)
    odometry, truth = graph.listen(Odometry, "odom"), latest_truth(graph)
    start = truth()
    wait_until(lambda: odometry and truth() != start, "it to move")
    assert graph.call(Trigger, "simulator/carry").success
    wait_until(lambda: math.dist(truth()[:2], start[:2]) > 5, "it to be put down")

    later = graph.listen(PoseStamped, "simulator/truth")
    put_down = seconds(wait_until(lambda: later, "a later pose")[0])
    wait_until(lambda: seconds(odometry[-1]) > put_down, "the odometry since")
    assert node.stop() == 0
    assert max(speed(*pair) for pair in pairwise(odometry)) < 1


@pytest.mark.parametrize("stamped", [False, True])
def test_it_obeys_cmd_vel_and_skips_a_senseless_one(graph, stamped):
    node = graph.start(NODE, {"wander": False, "stamped_cmd_vel": stamped})
    commands = graph.publisher(TwistStamped if stamped else Twist, "cmd_vel")
    truth = latest_truth(graph)

    def turn(rate):
        twist = Twist()
        twist.angular.z = rate
        commands.publish(TwistStamped(twist=twist) if stamped else twist)

    start = truth()
    wait_until(lambda: "skipped" in node.log(), "a warning", meanwhile=lambda: turn(math.nan))
    assert truth() == start
    wait_until(lambda: start.to(truth()).yaw > 0.2, "a turn", meanwhile=lambda: turn(1.0))
    assert truth()[:2] == start[:2]


def test_a_missing_world_is_one_line(graph):
    node = graph.start(NODE, {"world": "nowhere.yaml"})
    assert node.wait() == 1
    (line,) = node.log().splitlines()
    assert "nowhere.yaml" in line


def test_it_follows_nav2_from_twist_to_twist_stamped_and_has_both_base_frames(graph):
    graph.start(NODE, {"wander": False})
    mounts = graph.listen(TFMessage, "/tf_static", STATIC_TRANSFORMS)
    commands, command = graph.publisher(TwistStamped, "cmd_vel"), TwistStamped()
    command.twist.angular.z = 1.0
    truth = latest_truth(graph)
    start = truth()
    wait_until(lambda: start.to(truth()).yaw > 0.2, meanwhile=lambda: commands.publish(command))
    links = {
        (t.header.frame_id, t.child_frame_id) for t in wait_until(lambda: mounts)[0].transforms
    }
    assert ("base_link", "base_footprint") in links


def test_it_starts_where_it_is_told_and_rides_the_lift(graph):
    graph.start(NODE, {"world": TOWER, "floor": "first", "start": "2.2, 7, 3.14", "wander": False})
    truth, arrivals = latest_truth(graph), graph.listen(String, "simulator/arrival")
    graph.listen(LaserScan, "scan")
    graph.listen(TFMessage, "/tf")
    assert truth() == pytest.approx((2.2, 7, 3.14))

    def ride_to(floor):
        change = rclpy.Parameter("ride_to", value=floor).to_parameter_msg()
        request = SetParameters.Request(parameters=[change])
        return graph.call(SetParameters, "simulator/set_parameters", request).results[0]

    assert "did you mean 'second'" in ride_to("secnd").reason
    assert ride_to("second").successful
    assert wait_until(lambda: arrivals)[0].data == "second"
    assert math.dist(latest_truth(graph)()[:2], (2, 7)) < 0.1


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"world": TOWER, "start": "kitchn"}, "did you mean 'kitchen'"),
        ({"start": "500 0 0"}, "does not fit"),
        ({"ride_to": "ground"}, "no lift"),
    ],
)
def test_a_start_or_ride_that_cannot_be_is_one_line(graph, parameters, cause):
    node = graph.start(NODE, parameters)
    assert node.wait() == 1
    (line,) = node.log().splitlines()
    assert cause in line
