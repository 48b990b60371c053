import math
from itertools import pairwise

import pytest
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.time import Time
from std_srvs.srv import Trigger
from support.live import pose_of
from support.ros import START_TIMEOUT, wait_until

from hpomdp_localizer.ros.conversions import planar_pose

NODE = "hpomdp_localizer.ros.simulator_node"


def latest_truth(graph):
    heard = graph.listen(PoseStamped, "simulator/truth")
    wait_until(lambda: heard, "the simulator", START_TIMEOUT)
    return lambda: planar_pose(heard[-1].pose.position, heard[-1].pose.orientation)


def speed(before, after):
    elapsed = Time.from_msg(after.header.stamp) - Time.from_msg(before.header.stamp)
    return math.dist(pose_of(before)[:2], pose_of(after)[:2]) / (elapsed.nanoseconds / 1e9)


def test_it_wanders_and_being_carried_leaves_no_trace_in_odometry(graph):
    node = graph.start(NODE)
    odometry, truth = graph.listen(Odometry, "odom"), latest_truth(graph)
    start = truth()
    wait_until(lambda: odometry and truth() != start, "it to move")
    assert graph.call(Trigger, "simulator/carry").success
    wait_until(lambda: math.dist(truth()[:2], start[:2]) > 5, "it to be put down")

    heard = len(odometry)
    wait_until(lambda: len(odometry) > heard + 1, "more odometry")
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
