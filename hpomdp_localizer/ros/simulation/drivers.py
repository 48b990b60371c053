"""What a real robot's drivers would publish, from the simulator's snapshots."""

from __future__ import annotations

from array import array

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.ros.conversions import header, set_pose, transform_message
from hpomdp_localizer.ros.qos import RELIABLE, STATIC_TRANSFORMS, TRANSFORMS
from hpomdp_localizer.sim.simulator import Snapshot

MAP_FRAME, ODOM_FRAME, BASE_FRAME, LIDAR_FRAME = "map", "odom", "base_link", "laser"
FOOTPRINT_FRAME = "base_footprint"  # Nav2's stock parameters name both it and base_link


class Drivers:
    """The clock, odometry, an upright lidar at `mount`, and the true pose on `~/truth`."""

    def __init__(self, node: Node, mount: Pose) -> None:
        self._clock = node.create_publisher(Clock, "/clock", RELIABLE)
        self._transforms = node.create_publisher(TFMessage, "/tf", TRANSFORMS)
        self._odometry = node.create_publisher(Odometry, "odom", RELIABLE)
        self._scans = node.create_publisher(LaserScan, "scan", RELIABLE)
        self._truth = node.create_publisher(PoseStamped, "~/truth", RELIABLE)
        lidar = transform_message(header(0, BASE_FRAME), LIDAR_FRAME, mount)
        footprint = transform_message(header(0, BASE_FRAME), FOOTPRINT_FRAME, Pose())
        mounts = node.create_publisher(TFMessage, "/tf_static", STATIC_TRANSFORMS)
        mounts.publish(TFMessage(transforms=[lidar, footprint]))

    @property
    def heard(self) -> bool:
        """Whether something listens to the scans and to TF. What is sent before that is lost."""
        return all(end.get_subscription_count() for end in (self._scans, self._transforms))

    def publish(self, snapshot: Snapshot) -> int:
        """Send it all, and return its stamp in nanoseconds."""
        stamp = round(snapshot.time * 1e9)
        odometry = Odometry(header=header(stamp, ODOM_FRAME), child_frame_id=BASE_FRAME)
        set_pose(odometry.pose.pose, snapshot.odometry)
        truth = PoseStamped(header=header(stamp, MAP_FRAME))
        set_pose(truth.pose, snapshot.pose)
        base = transform_message(odometry.header, BASE_FRAME, snapshot.odometry)
        self._clock.publish(Clock(clock=odometry.header.stamp))
        self._truth.publish(truth)
        self._transforms.publish(TFMessage(transforms=[base]))
        self._odometry.publish(odometry)
        self._scans.publish(scan_message(stamp, LIDAR_FRAME, snapshot.scan))
        return stamp


def scan_message(nanoseconds: int, frame: str, scan: Scan) -> LaserScan:
    """`scan` without its mount, which is TF's to tell."""
    ranges = np.asarray(scan.ranges, np.float32)
    return LaserScan(
        header=header(nanoseconds, frame),
        angle_min=float(scan.angle_min),
        angle_max=float(scan.angle_min + scan.angle_increment * (len(ranges) - 1)),
        angle_increment=float(scan.angle_increment),
        time_increment=float(scan.time_increment),
        scan_time=float(scan.scan_time),
        range_min=float(scan.range_min),
        range_max=float(scan.range_max),
        ranges=array("f", ranges.tobytes()),
    )
