"""One reading of a range sensor."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose, checked_pose

MAX_BEAMS = 100_000
_MOST_SWEEP = 2 * math.tau  # radians, with room for lidars that overlap their own start
_MOST_ANGLE = 1000.0  # radians


@dataclass(frozen=True, eq=False, slots=True)
class Scan:
    """The fields of sensor_msgs/LaserScan, and where the sensor sits on the robot.

    Beam i points along `angle_min + i * angle_increment`. As in REP 117, +inf means that nothing
    lies within `range_max`; NaN, -inf and any number outside the two limits say nothing.
    """

    ranges: ArrayLike
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    mount: Pose = Pose()  # the sensor's frame in the robot's
    upside_down: bool = False  # if so, its angles run clockwise seen from above
    time_increment: float = 0.0  # seconds from one beam to the next
    scan_time: float = 0.0  # seconds from one scan to the next
    # How the base moved from the first beam to the last. If None, it kept its last velocity.
    sweep: Pose | None = None
    frame: str = ""  # the sensor's name, such as its frame in TF; a learned calibration goes by it

    def checked_ranges(self) -> np.ndarray:
        """A float32 copy of `ranges`, if this scan makes sense."""
        try:
            ranges = np.array(self.ranges, np.float32)
        except (TypeError, ValueError) as error:
            raise HpomdpError("a scan's ranges must be numbers") from error
        if ranges.ndim != 1 or not 0 < len(ranges) <= MAX_BEAMS:
            raise HpomdpError(f"a scan is a row of 1 to {MAX_BEAMS:,} ranges, not {ranges.shape}")
        try:
            self._check_fields(len(ranges))
        except TypeError as error:
            raise HpomdpError("a scan's angles and range limits must be numbers") from error
        return ranges

    def _check_fields(self, beams: int) -> None:
        """The kernels index by where each beam ends, so that must be a finite point."""
        checked_pose(self.mount, "a scan's mount")
        if not self.range_max > max(self.range_min, 0):
            raise HpomdpError(f"a scan's ranges cannot be {self.range_min} to {self.range_max}")
        sweep = abs(self.angle_increment) * (beams - 1)
        if not (abs(self.angle_min) < _MOST_ANGLE and sweep <= _MOST_SWEEP):
            raise HpomdpError("a scan's angles must be finite, in radians, and within two turns")
        if not (math.isfinite(self.time_increment) and math.isfinite(self.scan_time)):
            raise HpomdpError("a scan's time_increment and scan_time must be finite")
        if self.sweep is not None:
            checked_pose(self.sweep, "a scan's sweep")
        if self.angle_increment == 0 and beams > 1:
            raise HpomdpError("a scan's angle_increment is 0")
