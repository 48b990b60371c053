"""Poses, maps and beliefs as ROS messages, and back."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable

import numpy as np
from geometry_msgs import msg as geometry
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from vision_msgs.msg import Classification, ObjectHypothesis

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.messages import PLANAR, transform_of
from hpomdp_localizer.maps.occupancy import OccupancyMap

_CELL_FIELDS = [
    PointField(name=name, offset=4 * position, datatype=PointField.FLOAT32, count=1)
    for position, name in enumerate(("x", "y", "z", "probability"))
]


def header(nanoseconds: int, frame: str) -> Header:
    """A header with this stamp and frame."""
    head = Header(frame_id=frame)
    set_stamp(head, nanoseconds)
    return head


def set_stamp(head: Header, nanoseconds: int) -> None:
    """Write a time into `head`."""
    head.stamp.sec, head.stamp.nanosec = divmod(int(nanoseconds), 10**9)


def set_pose(message: geometry.Pose, pose: Pose) -> None:
    """Write `pose` into `message`."""
    _set_planar(message.position, message.orientation, pose)


def set_estimate(message: geometry.PoseWithCovariance, pose: Pose, covariance: Floats) -> None:
    """Write `pose`, with its (3, 3) covariance of x, y and yaw, into `message`."""
    set_pose(message.pose, pose)
    message.covariance[PLANAR] = covariance


def set_transform(message: geometry.Transform, pose: Pose) -> None:
    """Write `pose` into `message`."""
    _set_planar(message.translation, message.rotation, pose)


def pose_message(
    head: Header, pose: Pose, covariance: Floats
) -> geometry.PoseWithCovarianceStamped:
    """`pose` with its (3, 3) covariance of x, y and yaw."""
    message = geometry.PoseWithCovarianceStamped(header=head)
    set_estimate(message.pose, pose, covariance)
    return message


def transform_message(head: Header, child: str, pose: Pose) -> geometry.TransformStamped:
    """The frame `child` at `pose` in the header's frame."""
    message = geometry.TransformStamped(header=head, child_frame_id=child)
    set_transform(message.transform, pose)
    return message


def planar_pose(position: geometry.Point | geometry.Vector3, rotation: geometry.Quaternion) -> Pose:
    """A pose or a transform, seen from above."""
    return transform_of(position, rotation).seen_from_above()


def planar_covariance(message: geometry.PoseWithCovariance) -> Floats | None:
    """(3, 3) of x, y and yaw, or None if the sender gave none that makes sense."""
    covariance = message.covariance[PLANAR]
    usable = np.isfinite(covariance).all() and np.linalg.eigvalsh(covariance).min() > 0
    return covariance if usable else None


def map_message(head: Header, occupancy: OccupancyMap) -> OccupancyGrid:
    """`occupancy` as a map server would send it."""
    message = OccupancyGrid(header=head, data=array("b", occupancy.pixels.tobytes()))
    message.info.height, message.info.width = occupancy.pixels.shape
    message.info.resolution = float(occupancy.resolution)
    set_pose(message.info.origin, occupancy.origin)
    return message


def occupancy_map(message: OccupancyGrid) -> OccupancyMap:
    """The map in `message`."""
    info, pixels = message.info, np.frombuffer(message.data, np.int8)
    if not 0 < len(pixels) == info.width * info.height:
        raise HpomdpError(f"it has {len(pixels)} pixels for a size of {info.width} x {info.height}")
    if not 0 < info.resolution < math.inf:
        raise HpomdpError(f"its resolution is {info.resolution}")
    resolution = float(str(np.float32(info.resolution)))  # 0.05, not 0.05000000074505806
    origin = planar_pose(info.origin.position, info.origin.orientation)
    return OccupancyMap(pixels.reshape(info.height, info.width), resolution, origin)


def places_message(head: Header, places: Iterable[tuple[str, float]]) -> Classification:
    """Places by path, each with its probability."""
    results = [ObjectHypothesis(class_id=path, score=float(score)) for path, score in places]
    return Classification(header=head, results=results)


def cells_message(head: Header, cells: Floats) -> PointCloud2:
    """Cells, given as (n, 4) x, y, z and probability."""
    points = np.asarray(cells, "<f4")
    return PointCloud2(
        header=head,
        height=1,
        width=len(points),
        fields=_CELL_FIELDS,
        point_step=4 * len(_CELL_FIELDS),
        row_step=points.nbytes,
        data=array("B", points.tobytes()),
        is_dense=True,
    )


def _set_planar(
    position: geometry.Point | geometry.Vector3, rotation: geometry.Quaternion, pose: Pose
) -> None:
    # rclpy sends any other kind of number in a float64 field as garbage.
    position.x, position.y = float(pose.x), float(pose.y)
    rotation.z, rotation.w = math.sin(pose.yaw / 2), math.cos(pose.yaw / 2)
