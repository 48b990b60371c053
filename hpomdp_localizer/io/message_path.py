"""The one path from ROS messages to frames, shared by the live node, replay and the learner."""

from __future__ import annotations

import logging
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.io.health import SILENCE, Health, Rivals, Skips, diagnose
from hpomdp_localizer.io.kinematics import Fix, Kinematics
from hpomdp_localizer.io.messages import link_of, message_type, stamp_of
from hpomdp_localizer.io.synchronizer import LONGEST_WAIT, Located, Received, ScanJoiner, ScanQueue
from hpomdp_localizer.io.tf_buffer import frame_name
from hpomdp_localizer.io.wiring import Input, Wiring
from hpomdp_localizer.robot.frame import SECOND, Frame, Reading
from hpomdp_localizer.robot.scan import Scan

_log = logging.getLogger(__name__)

_MOTION_PERIOD = SECOND // 10  # between frames of motion alone, on a robot with no scans
_MAX_HELD = 1000


class MessagePath:
    """Aligns scans with odometry and mounts, and passes other readings on in order.

    Times are nanoseconds. `now` is the receiver's clock, which need not agree with the stamps.
    """

    def __init__(self, wiring: Wiring, warn: Callable[[str], object] = _log.warning) -> None:
        self.wiring = wiring
        self.kinematics, self.rivals = Kinematics(wiring), Rivals()
        self._skips = Skips(warn)
        self._queue, self._joiner = ScanQueue(self.kinematics, self._skips.add), ScanJoiner()
        self._readings: dict[str, Reading] = {}  # for the next frame that has odometry
        self._held: deque[Frame] = deque(maxlen=_MAX_HELD)  # until the scans reach their stamps
        self._last_fix: Fix | None = None
        self._restarted = False
        self._clock_lead = 0  # of the stamps over the receiver's clock, at the last frame
        self._last_scan: int | None = None  # its arrival

    @property
    def odom_frame(self) -> str:
        """The frame that odometry poses are given in; empty until it is known."""
        return self.kinematics.odom_frame or ("odom" if self.wiring.motion == "scans" else "")

    @property
    def base_frame(self) -> str:
        """The frame whose pose is estimated; empty until it is known."""
        tracks = self.kinematics.tracks()
        return self.kinematics.base_frame or (tracks[0].child if tracks else "")

    @property
    def skipped(self) -> Counter[str]:
        """How many messages each cause has cost."""
        return self._skips.counts

    def skip(self, cause: str) -> None:
        """Count a skipped message, and warn of it unless that was done a moment ago."""
        self._skips.add(cause)

    def health(self, now: int) -> Health:
        """Whether the inputs are in order at `now`, and if not, what is wrong."""
        return diagnose(self.wiring, self.kinematics, self._queue.latest, now)

    def receive(self, source: Input, message: Any, now: int) -> list[Frame]:
        """Take one message, and return the frames it completes. A bad one is skipped."""
        try:
            row = message_type(source.role, type(message).__name__)
            return _HANDLERS[row.kind](self, source, message, row.decode(message, self.wiring), now)
        except HpomdpError as error:
            self.skip(f"a message on {source.topic}: {error}")
            return []

    def hurry(self) -> list[Frame]:
        """The frames of scans that have waited for their sweep's odometry since the last call."""
        self._queue.hurry()
        return self._release()

    def flush(self) -> list[Frame]:
        """The frames of scans that still wait, when no more messages will come."""
        return self._release(patient=False)

    def _on_transforms(self, source: Input, _: Any, transforms: Any, now: int) -> list[Frame]:
        static = source.role == "tf_static"
        for stamped in transforms:
            try:
                link = link_of(stamped, stamped.transform.translation, stamped.transform.rotation)
                self.rivals.hear(link, None if static else now)
                self.kinematics.add_transform(*link, now, static)
            except HpomdpError as error:
                child = frame_name(stamped.child_frame_id)
                self.skip(f"a transform to {child!r} on {source.topic}: {error}")
        return self._after_motion(now)

    def _on_odometry(self, source: Input, _: Any, link: Any, now: int) -> list[Frame]:
        self.kinematics.add_odometry(link.parent, link.child, link.stamp, link.transform, now)
        return self._after_motion(now)

    def _on_velocity(self, source: Input, _: Any, velocity: Any, now: int) -> list[Frame]:
        self.kinematics.commands.command(velocity, now)
        return self._after_motion(now)

    def _on_ranges(self, source: Input, message: Any, data: Any, now: int) -> list[Frame]:
        frame, lidar = frame_name(message.header.frame_id), source.role == "scan"
        self._queue.add(Received(stamp_of(message), now, source.topic, frame, data, lidar))
        return self._release()

    def _on_reading(self, source: Input, _: Any, reading: Reading, now: int) -> list[Frame]:
        self._readings[source.name] = reading
        scans_flow = self._last_scan is not None and 0 <= now - self._last_scan <= SILENCE // 2
        if scans_flow and not isinstance(reading, str):
            return []  # it goes with the next scan
        fix = self.kinematics.latest_fix(now)
        return self._frames(fix, now) if fix else []

    def _on_event(self, source: Input, _: Any, value: Any, now: int) -> list[Frame]:
        """A frame with nothing but the field that is named as the role is."""
        if source.role == "action":
            self._readings = {}  # they were taken before the action ended
        return [Frame(now + self._clock_lead, None, **{source.role: value})]

    def _on_dated_event(self, source: Input, message: Any, value: Any, now: int) -> list[Frame]:
        """Likewise, but it waits until the robot's motion is known up to its stamp."""
        stamp = stamp_of(message)
        if not stamp or (self._last_fix and stamp <= self._last_fix.stamp):
            return self._on_event(source, message, value, now)
        self._held.append(Frame(stamp, None, **{source.role: value}))
        return []

    def _after_motion(self, now: int) -> list[Frame]:
        if self.wiring.has_range_sensors:
            return self._release()
        fix = self.kinematics.latest_fix(now)
        last = self._last_fix
        if fix is None or (last and abs(fix.stamp - last.stamp) < _MOTION_PERIOD):
            return []
        return self._frames(fix, now)

    def _release(self, patient: bool = True) -> list[Frame]:
        if self._queue.is_empty:
            return []
        return [frame for scan in self._queue.release(patient) for frame in self._join(scan)]

    def _join(self, located: Located) -> list[Frame]:
        self._move_to(located.fix)
        if scans := self._joiner.add(located):
            self._last_scan = located.received.arrival
            return self._frames(located.fix, self._last_scan, scans)
        return []

    def _move_to(self, fix: Fix) -> None:
        last, self._last_fix = self._last_fix, fix
        if last and not self.kinematics.continues(last, fix):
            self.skip("a jump of the odometry: it was reset")
            self._restarted = True
            self._joiner.clear()
        elif last and last.pose is not None and fix.pose is None:
            self.skip("the odometry: two nodes publish it, and they disagree")
            self._joiner.clear()

    def _frames(self, fix: Fix, arrival: int, scans: tuple[Scan, ...] = ()) -> list[Frame]:
        """The frame at `fix`, and then those that were held for it."""
        self._move_to(fix)
        frames = [Frame(fix.stamp, fix.pose, scans, self._readings, restarted=self._restarted)]
        self._readings, self._restarted, self._clock_lead = {}, False, fix.stamp - arrival
        for held in [self._held.popleft() for _ in range(len(self._held))]:
            if held.nanoseconds > fix.stamp + LONGEST_WAIT:
                self.skip("a cue: it is stamped ahead of the scans; synchronise the clocks")
            else:
                (frames if held.nanoseconds <= fix.stamp else self._held).append(held)
        return frames


_HANDLERS: dict[str, Callable[[MessagePath, Input, Any, Any, int], list[Frame]]] = {
    "transforms": MessagePath._on_transforms,
    "odometry": MessagePath._on_odometry,
    "velocity": MessagePath._on_velocity,
    "ranges": MessagePath._on_ranges,
    "reading": MessagePath._on_reading,
    "event": MessagePath._on_event,
    "dated event": MessagePath._on_dated_event,
}
