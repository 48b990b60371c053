"""Putting the scans of several range sensors together."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.frame_tree import Transform
from hpomdp_localizer.robot.frame import SECOND
from hpomdp_localizer.robot.scan import Scan

_FRESH = SECOND  # a scan older than this no longer joins the others
MAX_SENSORS = 256
_LEVEL = 0.5  # the sine of the steepest beam that still sees walls


class Heard(NamedTuple):
    """A scan as it arrived, before its mount and its odometry pose are known."""

    stamp: int
    arrival: int  # by the receiver's clock
    topic: str
    frame: str
    scan: Scan
    lidar: bool  # or else one sensor of a ring

    @property
    def end(self) -> int:
        """The time of the last beam."""
        seconds = abs(self.scan.time_increment) * (np.size(self.scan.ranges) - 1)
        return self.stamp + round(seconds * SECOND)


class _Placed(NamedTuple):
    heard: Heard
    scan: Scan  # with its mount
    odometry: Pose


class Sweeps:
    """The latest scan of each sensor.

    Each scan of a lidar makes a sweep. A ring makes one when all its sensors have reported.
    """

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], _Placed] = {}
        self._reported: set[tuple[str, str]] = set()  # since the last sweep

    def clear(self) -> None:
        """Forget all scans, because the odometry that relates them has jumped."""
        self._latest.clear()
        self._reported.clear()

    def add(self, heard: Heard, mount: Transform, odometry: Pose) -> tuple[Scan, ...]:
        """Take a scan. Returns the sweep it completes, if any, as seen from `odometry`."""
        sensor = heard.topic, heard.frame
        scan = _mounted(heard, mount)
        recent = list(self._latest.items())[-MAX_SENSORS:]
        self._latest = {
            other: placed
            for other, placed in recent
            if abs(heard.stamp - placed.heard.stamp) <= _FRESH
        }
        self._latest[sensor] = _Placed(heard, scan, odometry)
        if not heard.lidar and not self._completes_ring(sensor):
            return ()
        self._reported.clear()
        return tuple(_seen_from(odometry, placed) for placed in self._latest.values())

    def _completes_ring(self, sensor: tuple[str, str]) -> bool:
        if any(placed.heard.lidar for placed in self._latest.values()):
            return False  # the lidar sets the pace
        came_round = sensor in self._reported
        self._reported.add(sensor)
        return came_round or len(self._reported) >= len(self._latest)


def _mounted(heard: Heard, mount: Transform) -> Scan:
    ahead, left, up = (mount.rotate(axis)[2] for axis in ((1, 0, 0), (0, 1, 0), (0, 0, 1)))
    if abs(ahead) > _LEVEL or (heard.lidar and abs(left) > _LEVEL):
        raise HpomdpError(f"its frame {heard.frame!r} is not level")
    return replace(heard.scan, mount=mount.seen_from_above(), upside_down=up < 0)


def _seen_from(odometry: Pose, placed: _Placed) -> Scan:
    if placed.odometry == odometry:
        return placed.scan
    then, (mount, sweep) = odometry.to(placed.odometry), (placed.scan.mount, placed.scan.sweep)
    sweep = sweep and then.compose(sweep).compose(then.inverse())
    return replace(placed.scan, mount=then.compose(mount), sweep=sweep)
