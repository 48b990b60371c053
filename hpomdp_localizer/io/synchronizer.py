"""Holding range data until mounts and odometry are known, and joining that of several sensors."""

from __future__ import annotations

from bisect import insort
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.kinematics import Fix, Kinematics
from hpomdp_localizer.io.odometry import StampOrder
from hpomdp_localizer.io.range_data import RangeData
from hpomdp_localizer.io.tf_buffer import Transform
from hpomdp_localizer.robot.frame import SECOND
from hpomdp_localizer.robot.scan import Scan

MAX_SENSORS = 256
LONGEST_WAIT = 5 * SECOND  # for a scan's odometry or mount
_MAX_WAITING = 1000
_NEAR_ENOUGH = SECOND // 4  # once waiting is of no use, odometry this near in time will do
_HURRY = 10 * SECOND  # for which odometry that came too late for a sweep is not waited for
_FRESH = SECOND  # a scan older than this no longer joins the others


class Received(NamedTuple):
    """A range sensor's message, before its mount and its odometry pose are known."""

    stamp: int
    arrival: int  # by the receiver's clock
    topic: str
    frame: str
    data: RangeData
    lidar: bool  # or else one sensor of a ring
    period: float = 0.0  # seconds since this sensor's last

    @property
    def span(self) -> list[int]:
        """The times of its first and its last measurement."""
        return [self.stamp + round(seconds * SECOND) for seconds in self.data.span]


class Located(NamedTuple):
    """A message as a scan with its mount, and where the base was."""

    received: Received
    scan: Scan
    fix: Fix


class ScanQueue:
    """The messages of all range sensors, by stamp. `skip` is told of each that is given up."""

    def __init__(self, kinematics: Kinematics, skip: Callable[[str], object]) -> None:
        self._kinematics, self._skip = kinematics, skip
        self._sensors: dict[tuple[str, str], tuple[StampOrder, Received]] = {}
        self._waiting: list[Received] = []
        self._overdue: Received | None = None  # the oldest at the last call of `hurry`
        self._hurried: int | None = None  # the stamp of the last that had to be hurried

    @property
    def latest(self) -> list[Received]:
        """The last usable message of each sensor."""
        return [received for _, received in self._sensors.values()]

    @property
    def is_empty(self) -> bool:
        """Whether no message waits."""
        return not self._waiting

    def add(self, received: Received) -> None:
        """Queue a message. Raises HpomdpError if it is late."""
        sensor = received.topic, received.frame
        order, last = self._sensors.get(sensor) or (StampOrder(), received)
        if order.restarts_at(received.stamp):
            while self._waiting and self._waiting[-1].stamp > received.stamp:
                self._skip(f"a message on {self._waiting.pop().topic}: the clock jumped back")
        if len(self._sensors) >= MAX_SENSORS:
            self._sensors.clear()
        self._sensors[sensor] = order, received
        received = received._replace(period=max(received.stamp - last.stamp, 0) / SECOND)
        insort(self._waiting, received, key=lambda waiting: waiting.stamp)

    def hurry(self) -> None:
        """If a scan has waited since the last call, wait for no sweep's end for a while."""
        oldest = self._waiting[0] if self._waiting else None
        if oldest is not None and oldest is self._overdue:
            self._hurried = oldest.stamp
        self._overdue = oldest

    def release(self, patient: bool = True) -> Iterator[Located]:
        """The waiting scans, oldest first, up to the first that is still worth waiting for."""
        while self._waiting:
            received = self._waiting[0]
            found = self._look_up(received)
            if not found and patient and self._worth_waiting():
                return
            del self._waiting[0]
            try:
                found = found or self._look_up(received, _NEAR_ENOUGH)
                if not found:
                    raise HpomdpError(self._obstacle(received))
                yield _located(received, *found)
            except HpomdpError as error:
                self._skip(f"a message on {received.topic}: {error}")

    def _look_up(
        self, received: Received, tolerance: int = 0
    ) -> tuple[Transform, Fix, Pose | None] | None:
        """The mount, the odometry and the sweep. With no `tolerance`, the sweep is waited for."""
        kinematics = self._kinematics
        mount = kinematics.mount(received.frame, received.stamp, last_try=bool(tolerance))
        fix = mount and kinematics.fix(received.stamp, received.arrival, tolerance)
        if not (mount and fix):
            return None
        began, ended = received.span
        if not fix.track or began == ended:
            return mount, fix, None
        first, last = (kinematics.fix_on(fix.track, time) for time in (began, ended))
        is_hurried = self._hurried is not None and abs(received.stamp - self._hurried) < _HURRY
        if last is None and not tolerance and not is_hurried:
            return None
        if first and first.pose and last and last.pose and first.stretch == last.stretch:
            return mount, fix, first.pose.to(last.pose)
        return mount, fix, None

    def _worth_waiting(self) -> bool:
        """Whether the oldest scan is young enough, and holds up no later one that is ready."""
        oldest, newest = self._waiting[0], self._waiting[-1]
        if newest.stamp - oldest.stamp > LONGEST_WAIT or len(self._waiting) > _MAX_WAITING:
            return False
        return newest is oldest or newest.span[1] < oldest.span[1] or not self._look_up(newest)

    def _obstacle(self, received: Received) -> str:
        kinematics = self._kinematics
        if kinematics.mount(received.frame, received.stamp) or kinematics.lacks_odometry:
            return "there is no odometry at its stamp"
        return f"no transform joins its frame {received.frame!r} to the robot's base"


def _located(received: Received, mount: Transform, fix: Fix, sweep: Pose | None) -> Located:
    scan, seconds = received.data.scan(mount, sweep)
    scan = replace(scan, scan_time=scan.scan_time or received.period, frame=received.frame)
    if fix.pose is None:
        fix = fix._replace(stamp=fix.stamp + round(seconds * SECOND))
    elif seconds:  # odometry, but none over the whole sweep
        scan = replace(scan, time_increment=0.0)
    return Located(received, scan, fix)


class ScanJoiner:
    """Keeps the latest scan of each sensor, and says when they make a frame.

    Each scan of a lidar makes one. A ring makes one when all its sensors have reported.
    """

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], Located] = {}
        self._reported: set[tuple[str, str]] = set()  # since the last frame

    def clear(self) -> None:
        """Forget all scans, because the odometry that relates them has jumped."""
        self._latest.clear()
        self._reported.clear()

    def add(self, new: Located) -> tuple[Scan, ...]:
        """Take a scan. Returns those of the frame that it completes, as seen from its pose."""
        sensor = new.received.topic, new.received.frame
        self._latest = {
            other: kept
            for other, kept in list(self._latest.items())[-MAX_SENSORS:]
            if abs(new.received.stamp - kept.received.stamp) <= _FRESH
        }
        self._latest[sensor] = new
        if not new.received.lidar and not self._completes_ring(sensor):
            return ()
        self._reported.clear()
        return tuple(_seen_from(new.fix.pose, kept) for kept in self._latest.values())

    def _completes_ring(self, sensor: tuple[str, str]) -> bool:
        if any(kept.received.lidar for kept in self._latest.values()):
            return False  # the lidar sets the pace
        came_round = sensor in self._reported
        self._reported.add(sensor)
        return came_round or len(self._reported) >= len(self._latest)


def _seen_from(odometry: Pose | None, kept: Located) -> Scan:
    _, scan, fix = kept
    if odometry is None or fix.pose is None or fix.pose == odometry:
        return scan
    then = odometry.to(fix.pose)
    sweep = scan.sweep and then.compose(scan.sweep).compose(then.inverse())
    return replace(scan, mount=then.compose(scan.mount), sweep=sweep)
