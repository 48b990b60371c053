"""Holding scans until their mounts and odometry are known, and joining those of several sensors."""

from __future__ import annotations

from bisect import insort
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.kinematics import Fix, Kinematics
from hpomdp_localizer.io.odometry import StampOrder
from hpomdp_localizer.io.tf_buffer import Transform
from hpomdp_localizer.robot.frame import SECOND
from hpomdp_localizer.robot.scan import Scan

_FRESH = SECOND  # a scan older than this no longer joins the others
MAX_SENSORS = 256
_LEVEL = 0.5  # the sine of the steepest beam that still sees walls
_WAIT = 5 * SECOND  # for a scan's odometry or mount
_MAX_WAITING = 1000
_NEAR_ENOUGH = SECOND // 4  # once waiting is of no use, odometry this near in time will do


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


class Located(NamedTuple):
    """A scan, where its sensor sat on the base, and where the base was."""

    heard: Heard
    mount: Transform
    fix: Fix


class ScanQueue:
    """The scans of all range sensors, by stamp. `skip` is told of each that is given up."""

    def __init__(self, kinematics: Kinematics, skip: Callable[[str], object]) -> None:
        self._kinematics, self._skip = kinematics, skip
        self._sensors: dict[tuple[str, str], tuple[StampOrder, Heard]] = {}
        self._waiting: list[Heard] = []

    @property
    def latest(self) -> list[Heard]:
        """The last usable message of each sensor."""
        return [heard for _, heard in self._sensors.values()]

    def add(self, heard: Heard) -> None:
        """Queue a scan. Raises HpomdpError if it is late."""
        sensor = heard.topic, heard.frame
        order, last = self._sensors.get(sensor) or (StampOrder(), heard)
        if heard.scan.time_increment and not heard.scan.scan_time:
            period = (heard.stamp - last.stamp) / SECOND
            heard = heard._replace(scan=replace(heard.scan, scan_time=period))
        if order.restarts_at(heard.stamp):
            while self._waiting and self._waiting[-1].stamp > heard.stamp:
                self._skip(f"a message on {self._waiting.pop().topic}: the clock jumped back")
        if len(self._sensors) >= MAX_SENSORS:
            self._sensors.clear()
        self._sensors[sensor] = order, heard
        insort(self._waiting, heard, key=lambda waiting: waiting.stamp)

    def release(self, patient: bool = True) -> Iterator[Located]:
        """The waiting scans, oldest first, up to the first that is still worth waiting for."""
        while self._waiting:
            heard = self._waiting[0]
            located = self._locate(heard)
            if not located and patient and self._worth_waiting():
                return
            del self._waiting[0]
            if located := located or self._locate(heard, _NEAR_ENOUGH):
                yield located
            else:
                self._skip(f"a message on {heard.topic}: {self._obstacle(heard)}")

    def _locate(self, heard: Heard, tolerance: int = 0) -> Located | None:
        """With no `tolerance`, the odometry must also have reached the scan's last beam."""
        kinematics = self._kinematics
        mount = kinematics.mount(heard.frame, heard.stamp, last_try=bool(tolerance))
        fix = mount and kinematics.fix(heard.stamp, heard.arrival, tolerance)
        if not (mount and fix):
            return None
        if fix.pose is not None and fix.track and heard.end > heard.stamp:
            end = kinematics.fix_on(fix.track, heard.end)
            if end is None and not tolerance:
                return None
            if end and end.pose and end.stretch == fix.stretch:
                heard = heard._replace(scan=replace(heard.scan, sweep=fix.pose.to(end.pose)))
        return Located(heard, mount, fix)

    def _worth_waiting(self) -> bool:
        """Whether the oldest scan is young enough, and holds up no scan that is ready."""
        oldest, newest = self._waiting[0], self._waiting[-1]
        if newest.stamp - oldest.stamp > _WAIT or len(self._waiting) > _MAX_WAITING:
            return False
        if newest is oldest:
            return True
        if self._kinematics.mount(oldest.frame, oldest.stamp) and newest.end < oldest.end:
            return True  # of two lidars, the one that began first may end last
        return not self._locate(newest)

    def _obstacle(self, heard: Heard) -> str:
        if self._kinematics.all_tracks() and not self._kinematics.mount(heard.frame, heard.stamp):
            return f"no transform joins its frame {heard.frame!r} to the robot's base"
        return "there is no odometry at its stamp"
