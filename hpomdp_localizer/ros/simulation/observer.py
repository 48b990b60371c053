"""What the localiser node says, heard over DDS as any other node would hear it."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool
from vision_msgs.msg import Classification

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.messages import stamp_of
from hpomdp_localizer.ros.conversions import planar_pose
from hpomdp_localizer.ros.qos import LATCHED, RELIABLE


class Observer:
    """The latest of each, with the stamp in nanoseconds of the scan that it answers, or -1."""

    def __init__(self, node: Node) -> None:
        self.localized = False
        self.pose = Pose()
        self.places: dict[str, float] = {}  # by path, likeliest first
        self.cells: Floats = np.empty((0, 4))  # x, y, z and probability
        self.pose_stamp = self._places_stamp = self._cells_stamp = -1
        for kind, topic, callback, qos in (
            (Bool, "localized", self._on_localized, LATCHED),
            (PoseWithCovarianceStamped, "pose", self._on_pose, RELIABLE),
            (Classification, "belief/places", self._on_places, LATCHED),
            (PointCloud2, "belief/cells", self._on_cells, LATCHED),
        ):
            node.create_subscription(kind, f"hpomdp_localizer/{topic}", callback, qos)

    @property
    def belief_stamp(self) -> int:
        """That of the older of `places` and `cells`."""
        return min(self._places_stamp, self._cells_stamp)

    def _on_localized(self, message: Bool) -> None:
        self.localized = message.data

    def _on_pose(self, message: PoseWithCovarianceStamped) -> None:
        self.pose = planar_pose(message.pose.pose.position, message.pose.pose.orientation)
        self.pose_stamp = stamp_of(message)

    def _on_places(self, message: Classification) -> None:
        self.places = {result.class_id: result.score for result in message.results}
        self._places_stamp = stamp_of(message)

    def _on_cells(self, message: PointCloud2) -> None:
        self.cells = np.frombuffer(message.data, "<f4").reshape(-1, 4)
        self._cells_stamp = stamp_of(message)
