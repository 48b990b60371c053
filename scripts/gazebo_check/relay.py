"""Stands in for ros_gz_bridge where ROS comes from wheels. It reads the same config file."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Twist
from gz.msgs11 import clock_pb2, laserscan_pb2, odometry_pb2, pose_v_pb2, twist_pb2
from gz.transport14 import Node as GazeboNode
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from hpomdp_localizer.files.yaml_file import read_yaml
from hpomdp_localizer.ros.conversions import header, planar_pose, set_pose, transform_message
from hpomdp_localizer.ros.parameters import Parameter, Settings
from hpomdp_localizer.ros.qos import RELIABLE
from hpomdp_localizer.ros.running import run

PARAMETERS = {"config_file": Parameter("", "The topics to relay, in ros_gz_bridge's format.")}


class Relay(Node):
    """Relays the five types of config/gazebo/bridge.yaml, with poses seen from above."""

    def __init__(self) -> None:
        super().__init__("gazebo_relay")
        self._gazebo = GazeboNode()
        for topic in read_yaml(Settings(self, PARAMETERS)["config_file"]):
            relay = self._to_ros if topic["direction"] == "GZ_TO_ROS" else self._to_gazebo
            relay(topic["ros_topic_name"], topic["gz_topic_name"], topic["gz_type_name"])

    def destroy_node(self) -> None:
        for topic in self._gazebo.subscribed_topics():  # their callbacks run in Gazebo's threads
            self._gazebo.unsubscribe(topic)
        super().destroy_node()

    def _to_ros(self, ros_topic: str, gazebo_topic: str, kind: str) -> None:
        gazebo_type, ros_type, convert = _FROM_GAZEBO[kind]
        publisher = self.create_publisher(ros_type, ros_topic, RELIABLE)
        self._gazebo.subscribe(gazebo_type, gazebo_topic, lambda m: publisher.publish(convert(m)))

    def _to_gazebo(self, ros_topic: str, gazebo_topic: str, kind: str) -> None:
        gazebo_type, ros_type, convert = _FROM_ROS[kind]
        publisher = self._gazebo.advertise(gazebo_topic, gazebo_type)
        self.create_subscription(
            ros_type, ros_topic, lambda m: publisher.publish(convert(m)), RELIABLE
        )


def _frame(message: Any, key: str) -> str:
    return next(entry.value[0] for entry in message.header.data if entry.key == key)


def _header(message: Any) -> Header:
    stamp = message.header.stamp
    return header(stamp.sec * 10**9 + stamp.nsec, _frame(message, "frame_id"))


def _clock(clock: Any) -> Clock:
    message = Clock()
    message.clock.sec, message.clock.nanosec = clock.sim.sec, clock.sim.nsec
    return message


def _scan(scan: Any) -> LaserScan:
    return LaserScan(
        header=_header(scan),
        angle_min=scan.angle_min,
        angle_max=scan.angle_max,
        angle_increment=scan.angle_step,
        range_min=scan.range_min,
        range_max=scan.range_max,
        ranges=array("f", scan.ranges),
    )


def _odometry(odometry: Any) -> Odometry:
    message = Odometry(header=_header(odometry), child_frame_id=_frame(odometry, "child_frame_id"))
    set_pose(message.pose.pose, planar_pose(odometry.pose.position, odometry.pose.orientation))
    return message


def _transforms(poses: Any) -> TFMessage:
    transforms = [
        transform_message(
            _header(pose),
            _frame(pose, "child_frame_id"),
            planar_pose(pose.position, pose.orientation),
        )
        for pose in poses.pose
    ]
    return TFMessage(transforms=transforms)


def _twist(twist: Twist) -> Any:
    return twist_pb2.Twist(linear={"x": twist.linear.x}, angular={"z": twist.angular.z})


_Conversions = dict[str, tuple[type, type, Callable[[Any], Any]]]
_FROM_GAZEBO: _Conversions = {
    "gz.msgs.Clock": (clock_pb2.Clock, Clock, _clock),
    "gz.msgs.LaserScan": (laserscan_pb2.LaserScan, LaserScan, _scan),
    "gz.msgs.Odometry": (odometry_pb2.Odometry, Odometry, _odometry),
    "gz.msgs.Pose_V": (pose_v_pb2.Pose_V, TFMessage, _transforms),
}
_FROM_ROS: _Conversions = {"gz.msgs.Twist": (twist_pb2.Twist, Twist, _twist)}


if __name__ == "__main__":
    run(Relay)
