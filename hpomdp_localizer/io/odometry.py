"""The robot's odometry pose at any recent moment."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import deque
from typing import NamedTuple

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose, wrap
from hpomdp_localizer.io.tf_buffer import Transform
from hpomdp_localizer.robot.frame import SECOND

_CLOCK_JUMP = SECOND  # a stream that steps back by less is only out of order
_SAMPLES = 2048  # at least this many are kept: 10 s at 200 Hz
_LOOK_AHEAD = SECOND // 50  # so short that extrapolating beats waiting for the next sample
_TOP_SPEED = 5.0  # metres a second
_STAMP_SLACK = 1.0  # metres: drivers that stamp in bursts seem faster than they are
_AT_ZERO, _LONGEST_STRIDE = 0.02, 0.1  # each in both metres and radians
_LEAP, _LEAP_TURN = 0.1, 0.3  # metres, or radians, that no robot goes and comes back by within
_THERE_AND_BACK = 3 * SECOND // 10
_CONFLICTS, _CONFLICT_SPAN = 4, 5 * SECOND  # so many within so long show two publishers
_COMMAND_TIMEOUT = SECOND // 2  # as in ros2_control's drive controllers


class StampOrder:
    """Watches the stamps of one stream of messages.

    One old stamp is a late message. Only a second one that carries on from it shows that the clock
    has jumped back, as it does when a bag loops or a simulation restarts.
    """

    def __init__(self) -> None:
        self._newest = -(2**63)
        self._suspect: int | None = None

    def restarts_at(self, stamp: int) -> bool:
        """Whether time starts anew at `stamp`. Raises HpomdpError if the message is late."""
        restarts = stamp < self._newest
        if restarts:
            far_back = stamp < self._newest - _CLOCK_JUMP
            if not (far_back and self._suspect is not None and stamp > self._suspect):
                self._suspect = stamp if far_back else None
                raise HpomdpError("it is older than the one before it")
        self._newest, self._suspect = stamp, None
        return restarts


class Sample(NamedTuple):
    """An odometry pose. Between poses of different stretches lies a jump, and no motion."""

    transform: Transform
    pose: Pose  # the transform, seen from above
    stretch: int


class OdometryTrack:
    """The recent poses of frame `child` in frame `parent`, from one source."""

    def __init__(self, parent: str, child: str) -> None:
        self.parent, self.child = parent, child
        self.heard = 0  # when the newest pose arrived, by the receiver's clock
        self._order = StampOrder()
        self._stamps: list[int] = []
        self._samples: list[Sample] = []
        self._stretch = 0
        self._stride = (0.0, 0.0)  # metres and radians between the last two poses
        self._leap = 0, (0.0, 0.0, 0.0)  # when the last large step began, and that step
        self._conflicts: deque[int] = deque(maxlen=_CONFLICTS)  # when they were heard

    @property
    def newest(self) -> int:
        """The stamp of the newest pose."""
        return self._stamps[-1]

    def add(self, stamp: int, transform: Transform, now: int) -> None:
        """Append a pose. Raises HpomdpError if it is late."""
        pose = transform.seen_from_above()
        if self._stamps and self._conflicts_with(stamp, pose):
            self._conflicts.append(now)
        if self._order.restarts_at(stamp):
            self._stamps, self._samples = [], []
        if not self._stamps or self._jumps(stamp, pose):
            self._stretch += 1
            self._stride = (0.0, 0.0)
        if len(self._stamps) >= 2 * _SAMPLES:
            del self._stamps[:_SAMPLES], self._samples[:_SAMPLES]
        self._stamps.append(stamp)
        self._samples.append(Sample(transform, pose, self._stretch))
        self.heard = now

    def is_contested(self, now: int) -> bool:
        """Whether two publishers that disagree have lately taken turns."""
        conflicts = self._conflicts
        return len(conflicts) == _CONFLICTS and abs(now - conflicts[0]) < _CONFLICT_SPAN

    def _conflicts_with(self, stamp: int, pose: Pose) -> bool:
        """Whether `pose` differs from the one known for its stamp, or undoes the last leap."""
        is_new = stamp > self.newest
        known = self._samples[-1] if is_new else self.at(stamp)
        if known is None:
            return False
        x, y, yaw = known.pose
        step = (pose.x - x) / _LEAP, (pose.y - y) / _LEAP, wrap(pose.yaw - yaw) / _LEAP_TURN
        size = math.hypot(*step)
        if size < 1 or not is_new:
            return size >= 1
        (began, leap), self._leap = self._leap, (self.newest, step)
        along = sum(a * b for a, b in zip(leap, step, strict=True))
        return stamp - began < _THERE_AND_BACK and along < -math.hypot(*leap) * size / 2

    def _jumps(self, stamp: int, pose: Pose) -> bool:
        """Whether `pose` is out of any robot's reach, or is a sudden return to zero."""
        last, (stride, swing) = self._samples[-1].pose, self._stride
        distance = math.hypot(pose.x - last.x, pose.y - last.y)
        turn = abs(wrap(pose.yaw - last.yaw))
        self._stride = distance, turn
        if distance > _STAMP_SLACK + _TOP_SPEED * (stamp - self.newest) / SECOND:
            return True
        # A robot that drives on is up to one stride from zero when it next reports.
        return (
            (distance > 3 * (stride + _AT_ZERO) or turn > 3 * (swing + _AT_ZERO))
            and math.hypot(pose.x, pose.y) < _AT_ZERO + min(stride, _LONGEST_STRIDE)
            and abs(pose.yaw) < _AT_ZERO + min(swing, _LONGEST_STRIDE)
        )

    def at(self, stamp: int, tolerance: int = 0) -> Sample | None:
        """The pose at `stamp`, or None if that is over `tolerance` outside what is known."""
        stamps = self._stamps
        after = bisect_right(stamps, stamp)
        if after == 0:
            return self._samples[0] if stamps[0] - stamp <= tolerance else None
        if after < len(stamps):
            return self._blend(after - 1, after, stamp)
        ahead = stamp - stamps[-1]
        if after > 1 and 0 < ahead <= min(_LOOK_AHEAD, 2 * (stamps[-1] - stamps[-2])):
            return self._blend(-1, -2, stamp)
        return self._samples[-1] if ahead <= tolerance else None

    def _blend(self, first: int, second: int, stamp: int) -> Sample:
        start, end = self._samples[first], self._samples[second]
        if start.stretch != end.stretch or stamp == self._stamps[first]:
            return start
        share = (stamp - self._stamps[first]) / (self._stamps[second] - self._stamps[first])
        transform = start.transform.blend(end.transform, share)
        return Sample(transform, transform.seen_from_above(), start.stretch)


class DeadReckoning:
    """Odometry for a robot that has none, from the velocities it is told to drive at.

    A Twist has no stamp, so all times here are the receiver's.
    """

    def __init__(self) -> None:
        self._pose = Pose()
        self._since = 0
        self._velocity = (0.0, 0.0, 0.0)

    def command(self, velocity: tuple[float, float, float], now: int) -> None:
        """Drive at `velocity` (ahead, left, turn rate) from `now` on."""
        self._pose, self._since, self._velocity = self.at(now), now, velocity

    def at(self, now: int) -> Pose:
        """The pose at `now`. A command that is not repeated runs out."""
        seconds = min(max(now - self._since, 0), _COMMAND_TIMEOUT) / SECOND
        ahead, left, turn = (seconds * rate for rate in self._velocity)
        half_turn = Pose(yaw=turn / 2)
        return self._pose.compose(half_turn).compose(Pose(ahead, left, turn / 2))
