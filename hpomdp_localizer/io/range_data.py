"""What range sensors send, and how it becomes a planar scan once mount and motion are known.

A cloud is flattened as pointcloud_to_laserscan does it: floor and ceiling are cut off by a height
band in the base frame, and each bearing keeps its nearest surface.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.least_squares import Triple
from hpomdp_localizer.grid.view import AT_LIMIT
from hpomdp_localizer.io.tf_buffer import Transform
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.scan import Scan

LONGEST_SWEEP = 1.0  # seconds: a driver that reports a longer one has its units wrong
LEVEL = 0.5  # the sine of the steepest beam of a planar sensor that still sees walls

ENOUGH_POINTS = 16_384  # of a cloud with twice as many, about so many are read, evenly spread
BEARINGS = 720  # of the scan that it becomes
NEAREST, FARTHEST = 0.1, 60.0  # metres. Drivers send a point with no return as (0, 0, 0)
FLOOR_SLOPE = 0.02  # metres a metre by which the floor seems to rise as the base pitches
SURFACE_DEPTH = 0.12  # metres behind a bearing's nearest point within which points are averaged
LONGEST_REACH = 3.0  # metres from the base: a frame further off, such as odom, is no sensor's
TIME_FIELDS = ("t", "time", "timestamp", "time_stamp", "offset_time")
_SLOWEST_SPIN = 0.25  # seconds, by which the unit of those fields is told
_DATATYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), 1))


class RangeData(Protocol):
    """One message of a range sensor."""

    @property
    def span(self) -> tuple[float, float]:
        """The seconds from its stamp to its first and to its last measurement."""

    def scan(self, mount: Transform, sweep: Pose | None) -> tuple[Scan, float]:
        """As a scan, with the seconds from the stamp to the moment that the scan stands for.

        `mount` is the sensor in the base frame. `sweep` is the base's motion over `span`, if known.
        """


class Beams(NamedTuple):
    """The beams of a planar lidar, or the one beam of a sonar."""

    unmounted: Scan

    @classmethod
    def of_laser_scan(cls, message: Any, wiring: Wiring) -> Beams:
        """From sensor_msgs/LaserScan, narrowed to the wiring's range limits."""
        ranges, farthest = np.asarray(message.ranges, np.float32), message.range_max
        if 0 < wiring.laser_max_range < farthest:
            # A finite range past the scan's own limit was masked by a filter, and stays so.
            beyond = (ranges > wiring.laser_max_range) & (ranges <= farthest + 2 * AT_LIMIT)
            ranges, farthest = np.where(beyond, np.inf, ranges), wiring.laser_max_range
        is_timed = abs(message.time_increment) * len(ranges) <= LONGEST_SWEEP
        scan = Scan(
            ranges,
            message.angle_min,
            message.angle_increment,
            max(0.0, message.range_min, wiring.laser_min_range),
            farthest,
            time_increment=message.time_increment if is_timed else 0.0,
            scan_time=message.scan_time if 0 < message.scan_time <= LONGEST_SWEEP else 0.0,
        )
        scan.checked_ranges()
        return cls(scan)

    @classmethod
    def of_range(cls, message: Any, _: Wiring) -> Beams:
        """From sensor_msgs/Range."""
        ranges = np.array([message.range], np.float32)
        scan = Scan(ranges, 0.0, 0.0, max(0.0, message.min_range), message.max_range)
        scan.checked_ranges()
        return cls(scan)

    @property
    def span(self) -> tuple[float, float]:
        return 0.0, abs(self.unmounted.time_increment) * (np.size(self.unmounted.ranges) - 1)

    def scan(self, mount: Transform, sweep: Pose | None) -> tuple[Scan, float]:
        ahead, left, up = (mount.rotate(axis)[2] for axis in ((1, 0, 0), (0, 1, 0), (0, 0, 1)))
        if abs(ahead) > LEVEL or (self.unmounted.angle_increment and abs(left) > LEVEL):
            raise HpomdpError("its frame is not level")
        pose = mount.seen_from_above()
        return replace(self.unmounted, mount=pose, upside_down=up < 0, sweep=sweep), 0.0


class Cloud(NamedTuple):
    """The points of a 3-D lidar or a depth camera."""

    points: Floats  # (4, n) float32: x, y and z in the sensor's frame, and seconds from the stamp
    span: tuple[float, float]
    heights: tuple[float, float]  # of the points that count, in the base frame
    reach: tuple[float, float]

    @classmethod
    def of_message(cls, message: Any, wiring: Wiring) -> Cloud:
        """From sensor_msgs/PointCloud2, whatever its fields' order, types and padding."""
        columns = _columns(message)
        if not columns.keys() >= set("xyz"):
            raise HpomdpError("it has no fields x, y and z")
        points, span = np.zeros((4, len(columns["x"])), np.float32), (0.0, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            points[0], points[1], points[2] = (columns[name] for name in "xyz")
            if name := next((name for name in TIME_FIELDS if name in columns), None):
                stamp = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
                span = _set_times(points, columns[name].astype(float), stamp)
        farthest = wiring.laser_max_range if wiring.laser_max_range > 0 else FARTHEST
        heights = float(wiring.cloud_min_height), float(wiring.cloud_max_height)
        return cls(points, span, heights, (max(NEAREST, wiring.laser_min_range), float(farthest)))

    def scan(self, mount: Transform, sweep: Pose | None) -> tuple[Scan, float]:
        """Points are de-skewed by `sweep`. With none, the localiser is left to do that."""
        x, y, _ = mount.shift if math.hypot(*mount.shift) < LONGEST_REACH else (0.0, 0.0, 0.0)
        seconds = self.span[1] - self.span[0]
        moved, per = (sweep, seconds) if sweep and seconds else (Pose(), 1.0)
        velocity = moved.x / per, moved.y / per, moved.yaw / per
        ranges, times, first_angle = _flatten(
            self.points, mount.matrix(), velocity, (float(x), float(y)), self.heights, self.reach
        )
        scan = Scan(ranges, first_angle, math.tau / BEARINGS, *self.reach, mount=Pose(x, y))
        return _in_order_of_time(scan, times) if seconds and sweep is None else (scan, 0.0)


def warm_up_clouds() -> None:
    """Compile the kernels now, rather than at the first cloud."""
    points = np.ones((4, 1), np.float32)
    span = _set_times(points, np.zeros(1), 0.0)
    Cloud(points, span, (0.0, 1.0), (NEAREST, FARTHEST)).scan(Transform(), None)


def _columns(cloud: Any) -> dict[str, np.ndarray]:
    """A view of each numeric field, thinned to about ENOUGH_POINTS."""
    data, step = np.frombuffer(cloud.data, np.uint8), cloud.point_step
    count, row = cloud.width * cloud.height, cloud.width * step
    if len(data) != count * step:  # Drivers get `row_step` wrong, so it counts for padding only.
        if cloud.row_step < row or len(data) != cloud.height * cloud.row_step:
            raise HpomdpError("its data does not have the size that its width and height give")
        data = data.reshape(cloud.height, cloud.row_step)[:, :row].ravel()
    stride = max(count // ENOUGH_POINTS, 1)
    while stride > 1 and math.gcd(stride, 2 * count) > 1:  # so that it meets every ring and column
        stride += 1
    columns = {}
    for field in cloud.fields:
        if field.datatype in _DATATYPES:
            kind = np.dtype((">" if cloud.is_bigendian else "<") + _DATATYPES[field.datatype])
            if field.offset + kind.itemsize > step:
                raise HpomdpError("one of its fields lies beyond its point_step")
            start = field.offset if count else 0
            columns[field.name] = np.ndarray(count, kind, data, start, (step,))[::stride]
    return columns


@kernel(inline="always")
def _has_return(points: Floats, point: int) -> bool:
    squared = points[0, point] ** 2 + points[1, point] ** 2 + points[2, point] ** 2
    return NEAREST**2 < squared < math.inf


@kernel()
def _set_times(points: Floats, times: Floats, stamp: float) -> tuple[float, float]:
    """Fill in the points' seconds from `stamp`, and return the least and the greatest.

    `times` may be in seconds down to nanoseconds, and from the stamp or from the epoch. On any
    other clock, the first is taken to be the stamp. Times that make no sense are left out.
    """
    first, last = math.inf, -math.inf
    for point in range(len(times)):
        if _has_return(points, point) and abs(times[point]) < math.inf:
            first, last = min(first, times[point]), max(last, times[point])
    unit = 1.0
    while (last - first) * unit > _SLOWEST_SPIN and unit > 2e-9:
        unit /= 1000
    if not 0 < (last - first) * unit <= _SLOWEST_SPIN:
        return 0.0, 0.0
    zero = first * unit
    if abs(zero - stamp) < 2 * _SLOWEST_SPIN:
        zero = stamp
    elif abs(zero) < 2 * _SLOWEST_SPIN:
        zero = 0.0
    for point in range(len(times)):
        points[3, point] = times[point] * unit - zero
    return first * unit - zero, last * unit - zero


@kernel(inline="always")
def _bearing(x: float, y: float) -> float:
    """atan2 to within 1e-5, by Hastings's polynomial, which is far quicker."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y))
    s = ratio * ratio
    angle = ratio * (0.999866 + s * (-0.3302995 + s * (0.180141 + s * (-0.085133 + s * 0.0208351))))
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0 else angle, y)


@kernel(fastmath={"contract", "afn", "arcp"}, error_model="numpy")
def _flatten(
    points: Floats,
    mount: Floats,
    velocity: Triple,
    origin: tuple[float, float],
    heights: tuple[float, float],
    reach: tuple[float, float],
) -> tuple[Floats, Floats, float]:
    """The range and the time of the nearest surface at each bearing, and the first bearing.

    They are seen from `origin` in the base frame at the stamp. `mount` is (3, 4), and `velocity`
    the base's. A bearing with no point says nothing: its range is NaN.
    """
    count, width = points.shape[1], math.tau / BEARINGS
    bins, lengths = np.full(count, -1, np.int32), np.empty(count, np.float32)
    nearest, off_centre, used = np.full(BEARINGS, np.inf), 0.0, 0
    for point in range(count):
        a, b, c, time = points[0, point], points[1, point], points[2, point], points[3, point]
        z = mount[2, 0] * a + mount[2, 1] * b + mount[2, 2] * c + mount[2, 3]
        if not (heights[0] <= z <= heights[1] and _has_return(points, point)):
            continue
        x = mount[0, 0] * a + mount[0, 1] * b + mount[0, 2] * c + mount[0, 3]
        y = mount[1, 0] * a + mount[1, 1] * b + mount[1, 2] * c + mount[1, 3]
        turn = velocity[2] * time
        cos, sin = 1 - turn * turn / 2, turn - turn**3 / 6
        x, y = (
            cos * x - sin * y + velocity[0] * time - origin[0],
            sin * x + cos * y + velocity[1] * time - origin[1],
        )
        length = math.sqrt(x * x + y * y)
        if reach[0] <= length and z >= heights[0] + FLOOR_SLOPE * length:
            position = _bearing(x, y) / width + BEARINGS / 2
            bin_ = int(position + 0.5)
            off_centre, used = off_centre + position - bin_, used + 1
            bins[point], lengths[point] = bin_ if bin_ < BEARINGS else 0, length
            nearest[bins[point]] = min(nearest[bins[point]], length)

    sums, times, counts = np.zeros(BEARINGS), np.zeros(BEARINGS), np.zeros(BEARINGS)
    for point in range(count):
        bin_ = bins[point]
        if bin_ >= 0 and lengths[point] <= nearest[bin_] + SURFACE_DEPTH:
            sums[bin_] += lengths[point]
            times[bin_] = points[3, point]
            counts[bin_] += 1
    ranges = np.full(BEARINGS, np.nan, np.float32)
    for bin_ in range(BEARINGS):
        if counts[bin_]:
            ranges[bin_] = sums[bin_] / counts[bin_] if nearest[bin_] <= reach[1] else np.inf
    return ranges, times, width * off_centre / max(used, 1) - math.pi


def _in_order_of_time(scan: Scan, times: Floats) -> tuple[Scan, float]:
    """A spinning lidar's scan as a LaserScan would give it, and the time of its first beam.

    If `times`, one a bearing, do not follow the bearing, the scan is left as it is.
    """
    seen = np.flatnonzero(~np.isnan(scan.ranges))
    if len(seen) < 3:
        return scan, 0.0
    first = seen[times[seen].argmin()]
    way = 1 if np.median(np.diff(times[seen])) > 0 else -1
    beams = (seen - first) * way % BEARINGS
    slope = np.median((times[seen] - times[first]) / np.maximum(beams, 1))
    if not np.median(abs(times[first] + slope * beams - times[seen])) < slope * BEARINGS / 20:
        return scan, 0.0
    ordered = replace(
        scan,
        ranges=np.asarray(scan.ranges)[(first + way * np.arange(BEARINGS)) % BEARINGS],
        angle_min=scan.angle_min + first * scan.angle_increment,
        angle_increment=way * scan.angle_increment,
        time_increment=float(slope),
    )
    return ordered, float(times[first])
