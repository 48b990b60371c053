"""Plain values from ROS messages, whether rclpy or rosbags made them.

Each function raises HpomdpError for a message that makes no sense.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.grid.view import AT_LIMIT
from hpomdp_localizer.io.tf_buffer import Transform
from hpomdp_localizer.robot.frame import SECOND
from hpomdp_localizer.robot.scan import Scan

LONGEST_SWEEP = 1.0  # seconds: a driver that reports a longer one has its units wrong
_FARTHEST = 1e8  # metres: more than any UTM coordinate
_BOOKKEEPING = ("header", "layout", "stamp", "variance", "covariance", "__msgtype__")


def stamp_of(message: Any) -> int:
    """The header's stamp in nanoseconds."""
    stamp = message.header.stamp
    return stamp.sec * SECOND + stamp.nanosec


def frame_name(frame_id: str) -> str:
    """A frame's name without the leading slash of ROS 1."""
    return frame_id.lstrip("/")


def transform_of(shift: Any, rotation: Any) -> Transform:
    """From a geometry_msgs Point or Vector3, and a Quaternion."""
    x, y, z, w = rotation.x, rotation.y, rotation.z, rotation.w
    norm = math.hypot(x, y, z, w)
    if not math.hypot(shift.x, shift.y, shift.z, norm) < _FARTHEST:
        raise HpomdpError("its pose is not finite")
    if norm < 1e-6:
        raise HpomdpError("its quaternion is zero")
    return Transform((shift.x, shift.y, shift.z), (x / norm, y / norm, z / norm, w / norm))


def laser_scan_of(message: Any, min_range: float, max_range: float) -> Scan:
    """From sensor_msgs/LaserScan, narrowed to those of the two ranges that are positive."""
    ranges, farthest = np.asarray(message.ranges, np.float32), message.range_max
    if 0 < max_range < farthest:  # a finite range past the scan's own limit still says nothing
        beyond = (ranges > max_range) & (ranges <= farthest + 2 * AT_LIMIT)
        ranges, farthest = np.where(beyond, np.inf, ranges), max_range
    nearest = max(0.0, message.range_min, min_range)
    is_timed = abs(message.time_increment) * len(ranges) <= LONGEST_SWEEP
    return _checked(
        Scan(
            ranges,
            message.angle_min,
            message.angle_increment,
            nearest,
            farthest,
            time_increment=message.time_increment if is_timed else 0.0,
            scan_time=message.scan_time if 0 < message.scan_time <= LONGEST_SWEEP else 0.0,
        )
    )


def range_scan_of(message: Any) -> Scan:
    """A scan of one beam, from sensor_msgs/Range."""
    ranges = np.array([message.range], np.float32)
    return _checked(Scan(ranges, 0.0, 0.0, max(0.0, message.min_range), message.max_range))


def _checked(scan: Scan) -> Scan:
    scan.checked_ranges()
    return scan


def velocity_of(message: Any) -> tuple[float, float, float]:
    """Speed ahead, speed to the left and turn rate, from a Twist or a TwistStamped."""
    twist = getattr(message, "twist", message)
    velocity = twist.linear.x, twist.linear.y, twist.angular.z
    if not math.hypot(*velocity) < _FARTHEST:
        raise HpomdpError("its velocity is not finite")
    return velocity


def cue_of(message: Any) -> dict[str, float]:
    """Scores by name, from vision_msgs/Classification."""
    return {result.class_id: result.score for result in message.results}


def vector_of(message: Any) -> Floats:
    """Every number in a message of any type, in order, but for headers and covariances.

    A number that is not finite becomes NaN, which stands for a missing value.
    """
    vector = np.concatenate([np.empty(0), *_numbers(message)])
    if not vector.size:
        raise HpomdpError("it holds no numbers")
    return np.where(np.isfinite(vector), vector, np.nan)


def fingerprint_of(message: Any) -> Floats:
    """As `vector_of`, but a magnetic field is its horizontal and its vertical strength.

    A fingerprint belongs to a spot, and those two stay the same when the robot turns there.
    """
    vector = vector_of(message)
    if hasattr(message, "magnetic_field") and len(vector) == 3:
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
