"""One reading of a range sensor."""

from __future__ import annotations

from dataclasses import dataclass

from numpy.typing import ArrayLike

from hpomdp_localizer.geometry import Pose


@dataclass(frozen=True, eq=False, slots=True)
class Scan:
    """The fields of sensor_msgs/LaserScan, and where the sensor sits on the robot.

    Beam i points along `angle_min + i * angle_increment`. As in REP 117, +inf means that nothing
    lies within `range_max`; NaN, -inf and anything under `range_min` say nothing.
    """

    ranges: ArrayLike
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    mount: Pose = Pose()  # the sensor's frame in the robot's
    upside_down: bool = False  # if so, its angles run clockwise seen from above
