"""One reading of a range sensor."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose

MAX_BEAMS = 100_000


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

    def checked_ranges(self) -> np.ndarray:
        """A float32 copy of `ranges`, if this scan makes sense."""
        try:
            ranges = np.array(self.ranges, np.float32)
        except (TypeError, ValueError) as error:
            raise HpomdpError("a scan's ranges must be numbers") from error
        if ranges.ndim != 1 or not 0 < len(ranges) <= MAX_BEAMS:
            raise HpomdpError(
                f"a scan needs a row of 1 to {MAX_BEAMS:,} ranges, not {ranges.shape}"
            )
        if not self.range_max > max(self.range_min, 0):
            raise HpomdpError(f"a scan's ranges cannot be {self.range_min} to {self.range_max}")
        if not math.isfinite(self.angle_min + self.angle_increment + sum(self.mount)):
            raise HpomdpError("a scan's angles and mount must be finite")
        if self.angle_increment == 0 and len(ranges) > 1:
            raise HpomdpError("a scan's angle_increment is 0")
        return ranges
