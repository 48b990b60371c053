"""Applying a range sensor's learned mount and time offset to its scans."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace

from hpomdp_localizer.geometry import Pose, wrap
from hpomdp_localizer.grid.sensors.lidar import MOST_DELAY, Calibration
from hpomdp_localizer.robot.scan import Scan

SAME_MOUNT = 1e-4  # metres or radians


class OdometryHistory:
    """The wheels' last few poses, to tell where the robot was shortly before a scan's stamp."""

    def __init__(self) -> None:
        self._stamp = 0.0
        self._times: list[float] = []
        self._poses: list[Pose] = []

    def clear(self) -> None:
        """Forget them, because the odometry has jumped."""
        self._times, self._poses = [], []

    def add(self, odometry: Pose | None, scans: tuple[Scan, ...], stamp: float) -> None:
        """Where stamps are all 0, as from Python, time goes by the scans' `scan_time`."""
        elapsed = stamp - self._stamp if stamp or not scans else scans[0].scan_time
        self._stamp = stamp
        if odometry is None or not 0 <= elapsed < math.inf:
            self.clear()
        if odometry is not None and (elapsed > 0 or not self._times):
            self._times.append(self._times[-1] + elapsed if self._times else 0.0)
            self._poses.append(odometry)
        while len(self._times) > 2 and self._times[-1] - self._times[1] > MOST_DELAY:
            del self._times[0], self._poses[0]

    def before(self, seconds: float) -> Pose:
        """The pose so long before the last, as seen from that. A later one is extrapolated."""
        times, poses = self._times, self._poses
        if len(times) < 2 or not seconds:
            return Pose()
        then = min(max(times[-1] - seconds, times[0]), times[-1] + 3 * (times[-1] - times[-2]))
        at = min(max(bisect_left(times, then), 1), len(times) - 1)
        (x, y, yaw), end = poses[at - 1], poses[at]
        share = (then - times[at - 1]) / (times[at] - times[at - 1])
        turned = share * wrap(end.yaw - yaw)
        return poses[-1].to(Pose(x + share * (end.x - x), y + share * (end.y - y), yaw + turned))


class Calibrator:
    """Gives each scan the mount from which it was really taken, as seen from its stamp's pose.

    A calibration holds only for the mount that it was learned with. Once the robot's description
    has been put right, the time offset alone is left.
    """

    def __init__(self, calibrations: Mapping[str, Calibration]):
        self.history = OdometryHistory()
        self._calibrations = calibrations
        self._unchanged: set[str] = set()  # the sensors that have been seen on the given mount

    def corrected(
        self, odometry: Pose | None, scans: tuple[Scan, ...], stamp: float
    ) -> tuple[Scan, ...]:
        """The scans of one moment. Bad ones raise."""
        for scan in scans:
            scan.checked_ranges()
        self.history.add(odometry, scans, stamp)
        return tuple(map(self._corrected, scans))

    def _corrected(self, scan: Scan) -> Scan:
        mount = Pose(*scan.mount)
        for name, (given, true, delay, _) in self._calibrations.items():
            is_given = max(map(abs, given.to(mount))) < SAME_MOUNT
            if scan.frame == name or (is_given and not scan.frame):
                if is_given:
                    self._unchanged.add(name)
                if name in self._unchanged:
                    mount = true.compose(given.to(mount))
                return replace(scan, mount=self.history.before(delay).compose(mount))
        return scan
