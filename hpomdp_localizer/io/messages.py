"""The ROS message types that a localiser takes: one row of `MESSAGE_TYPES` each.

Decoders take messages of rclpy and of rosbags alike, and raise HpomdpError for one that makes no
sense.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.range_data import Beams, Cloud
from hpomdp_localizer.io.tf_buffer import Link, Transform, frame_name
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import SECOND
from hpomdp_localizer.robot.pose_cue import PoseCue

PLANAR = np.array([[0, 1, 5], [6, 7, 11], [30, 31, 35]])  # x, y and yaw in a flat 6 x 6 covariance
OWN_CLOUDS = ("/belief/cells", "/display/outline")  # the ends of topics that no sensor sends
_FARTHEST = 1e8  # metres: more than any UTM coordinate
_BOOKKEEPING = ("header", "layout", "stamp", "variance", "covariance", "__msgtype__")


class MessageType(NamedTuple):
    """One type of message, in one role."""

    role: str  # of its topic in a wiring. An event's is also its field of `Frame`
    name: str  # empty: any type
    decode: Callable[[Any, Wiring], Any]
    # What the message path does with the decoded value.
    kind: Literal["ranges", "reading", "event", "dated event", "transforms", "odometry", "velocity"]
    # How a node subscribes. When behind, it keeps a few of a "sensor" and many of a "stream".
    # "bulk" is reliable if its publishers are, since one lost fragment would cost a whole message.
    delivery: Literal["sensor", "bulk", "stream", "reliable", "latched"]


def stamp_of(message: Any) -> int:
    """The header's stamp in nanoseconds."""
    stamp = message.header.stamp
    return stamp.sec * SECOND + stamp.nanosec


def transform_of(shift: Any, rotation: Any) -> Transform:
    """From a geometry_msgs Point or Vector3, and a Quaternion."""
    x, y, z, w = rotation.x, rotation.y, rotation.z, rotation.w
    norm = math.hypot(x, y, z, w)
    if not math.hypot(shift.x, shift.y, shift.z, norm) < _FARTHEST:
        raise HpomdpError("its pose is not finite")
    if norm < 1e-6:
        raise HpomdpError("its quaternion is zero")
    return Transform((shift.x, shift.y, shift.z), (x / norm, y / norm, z / norm, w / norm))


def link_of(message: Any, shift: Any, rotation: Any) -> Link:
    """From a message with a header and a `child_frame_id`, and the two parts of its pose."""
    parent, child = frame_name(message.header.frame_id), frame_name(message.child_frame_id)
    return Link(parent, child, stamp_of(message), transform_of(shift, rotation))


def _transforms(message: Any, _: Wiring) -> Any:
    return message.transforms  # decoded one by one, so that a bad one costs no other


def _odometry(message: Any, _: Wiring) -> Link:
    return link_of(message, message.pose.pose.position, message.pose.pose.orientation)


def _velocity(message: Any, _: Wiring) -> tuple[float, float, float]:
    """Speed ahead, speed to the left and turn rate."""
    twist = getattr(message, "twist", message)
    velocity = twist.linear.x, twist.linear.y, twist.angular.z
    if not math.hypot(*velocity) < _FARTHEST:
        raise HpomdpError("its velocity is not finite")
    return velocity


def _text(message: Any, _: Wiring) -> str:
    return message.data.strip()


def _scores(message: Any, _: Wiring) -> dict[str, float]:
    return {result.class_id: result.score for result in message.results}


def _pose_cue(message: Any, wiring: Wiring) -> PoseCue:
    """Its frame is the map's, or MAP/FLOOR. With no yaw or no variance of it, it is a position."""
    frame, map_frame = frame_name(message.header.frame_id), frame_name(wiring.map_frame)
    if frame and not f"{frame}/".startswith(f"{map_frame}/"):
        raise HpomdpError(f"its frame is {frame!r}, not {map_frame!r}")
    point, turn = message.pose.pose.position, message.pose.pose.orientation
    covariance = np.asarray(message.pose.covariance, float)[PLANAR]
    if covariance[2, 2] and any((turn.x, turn.y, turn.z, turn.w)):
        pose = transform_of(point, turn).seen_from_above()
    else:
        pose, covariance[2, 2] = Pose(point.x, point.y), math.inf
    floor = frame[len(map_frame) + 1 :]
    return PoseCue(pose, covariance, floor or None, stamp_of(message) / SECOND or None)


def _vector(message: Any, wiring: Wiring) -> Floats:
    """Every number in the message, in order, but for headers and covariances. NaN is missing.

    On a map, a magnetic field is its horizontal and its vertical strength: a fingerprint belongs to
    a spot, and those two stay the same when the robot turns there.
    """
    vector = np.concatenate([np.empty(0), *_numbers(message)])
    if not vector.size:
        raise HpomdpError("it holds no numbers")
    vector = np.where(np.isfinite(vector), vector, np.nan)
    if wiring.on_map and hasattr(message, "magnetic_field") and len(vector) == 3:
        return np.array([math.hypot(*vector[:2]), vector[2]])
    return vector


def _numbers(value: Any) -> Iterator[Floats]:
    if (names := _field_names(value)) is not None:
        for name in names:
            if not name.endswith(_BOOKKEEPING):
                yield from _numbers(getattr(value, name))
    elif isinstance(value, list):
        for element in value:
            yield from _numbers(element)
    elif not isinstance(value, str | bytes):
        yield np.asarray(value, float).ravel()


def _field_names(value: Any) -> list[str] | None:
    if hasattr(value, "get_fields_and_field_types"):  # rclpy
        return list(value.get_fields_and_field_types())
    if dataclasses.is_dataclass(value):  # rosbags, where constants are fields too
        return [field.name for field in dataclasses.fields(value) if not field.name.isupper()]
    return None


_POSE = "geometry_msgs/msg/PoseWithCovarianceStamped"
MESSAGE_TYPES = (
    MessageType("scan", "sensor_msgs/msg/LaserScan", Beams.of_laser_scan, "ranges", "sensor"),
    MessageType("scan", "sensor_msgs/msg/PointCloud2", Cloud.of_message, "ranges", "bulk"),
    MessageType("range", "sensor_msgs/msg/Range", Beams.of_range, "ranges", "stream"),
    MessageType("tf", "tf2_msgs/msg/TFMessage", _transforms, "transforms", "stream"),
    MessageType("tf_static", "tf2_msgs/msg/TFMessage", _transforms, "transforms", "latched"),
    MessageType("odometry", "nav_msgs/msg/Odometry", _odometry, "odometry", "stream"),
    MessageType("cmd_vel", "geometry_msgs/msg/Twist", _velocity, "velocity", "stream"),
    MessageType("cmd_vel", "geometry_msgs/msg/TwistStamped", _velocity, "velocity", "stream"),
    MessageType("symbol", "std_msgs/msg/String", _text, "reading", "reliable"),
    MessageType("vector", "", _vector, "reading", "sensor"),
    MessageType("action", "std_msgs/msg/String", _text, "event", "reliable"),
    MessageType("floor", "std_msgs/msg/String", _text, "event", "reliable"),
    MessageType("cue", "vision_msgs/msg/Classification", _scores, "event", "reliable"),
    MessageType("pose_cue", _POSE, _pose_cue, "dated event", "reliable"),
)


@cache
def rows_for(role: str) -> tuple[MessageType, ...]:
    """The types that a topic in this role may have, the most usual first."""
    return tuple(row for row in MESSAGE_TYPES if row.role == role)


def type_names(role: str) -> tuple[str, ...]:
    """Their names; none if any type will do."""
    return tuple(row.name for row in rows_for(role) if row.name)


@cache
def message_type(role: str, name: str) -> MessageType:
    """The row for a message of the class of this `name`, on a topic in this role."""
    usual, *others = rows_for(role)
    return next((row for row in others if name.endswith(row.name.rpartition("/")[2])), usual)
