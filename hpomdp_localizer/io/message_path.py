"""The one path from ROS messages to frames, shared by the live node, replay and the learner."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io import messages as fields
from hpomdp_localizer.io.health import SILENCE, Health, Skips, diagnose
from hpomdp_localizer.io.kinematics import Fix, Kinematics
from hpomdp_localizer.io.synchronizer import Heard, Located, ScanQueue, Sweeps
from hpomdp_localizer.io.wiring import Input, Wiring
from hpomdp_localizer.robot.frame import SECOND, Frame, Reading
from hpomdp_localizer.robot.scan import Scan

_log = logging.getLogger(__name__)

_MOTION_PERIOD = SECOND // 10  # between frames of motion alone, on a robot with no scans


class MessagePath:
    """Aligns scans with odometry and mounts, and passes other readings on in order.

    Times are nanoseconds. `now` is the receiver's clock, which need not agree with the stamps.
    """

    def __init__(self, wiring: Wiring, warn: Callable[[str], object] = _log.warning) -> None:
        self.wiring = wiring
        self._skips = Skips(warn)
        self._kinematics = Kinematics(wiring)
        self._sweeps = Sweeps()
        self._queue = ScanQueue(self._kinematics, self._skips.add)
        self._readings: dict[str, Reading] = {}  # for the next frame that has odometry
        self._last_fix: Fix | None = None
        self._restarted = False
        self._clock_lead = 0  # of the stamps over the receiver's clock, at the last frame
        self._last_sweep: int | None = None  # its arrival

    @property
    def odom_frame(self) -> str:
        """The frame that odometry poses are given in; empty until it is known."""
        return self._kinematics.odom_frame

    @property
    def base_frame(self) -> str:
        """The frame whose pose is estimated; empty until it is known."""
        tracks = self._kinematics.tracks()
        return self._kinematics.base_frame or (tracks[0].child if tracks else "")

    @property
    def has_odometry(self) -> bool:
        """Whether any has been heard."""
        return self._kinematics.has_odometry

    @property
    def skipped(self) -> Counter[str]:
        """How many messages each cause has cost."""
        return self._skips.counts

    def skip(self, cause: str) -> None:
        """Count a skipped message, and warn of it unless that was done a moment ago."""
        self._skips.add(cause)

    def health(self, now: int) -> Health:
        """Whether the inputs are in order at `now`, and if not, what is wrong."""
        return diagnose(self.wiring, self._kinematics, self._queue.latest, now)

    def has_tf_odometry(self, now: int) -> bool:
        """Whether TF carries the base's odometry at `now`, so that the topic adds nothing."""
        return self._kinematics.is_on_tf(now)

    def receive(self, source: Input, message: Any, now: int) -> list[Frame]:
        """Take one message, and return the frames it completes. A bad one is skipped."""
        try:
            return _HANDLERS[source.role](self, source, message, now)
        except HpomdpError as error:
            self.skip(f"a message on {source.topic}: {error}")
            return []

    def flush(self) -> list[Frame]:
        """The frames of scans that still wait, when no more messages will come."""
        return self._release(patient=False)

    def _on_transforms(self, source: Input, message: Any, now: int) -> list[Frame]:
        for stamped in message.transforms:
            parent = fields.frame_name(stamped.header.frame_id)
            child = fields.frame_name(stamped.child_frame_id)
            stamp, static = fields.stamp_of(stamped), source.role == "tf_static"
            try:
                motion = stamped.transform
                transform = fields.transform_of(motion.translation, motion.rotation)
                self._kinematics.add_transform(parent, child, stamp, transform, now, static)
            except HpomdpError as error:
                self.skip(f"a transform to {child!r} on {source.topic}: {error}")
        return self._after_motion(now)

    def _on_odometry(self, source: Input, message: Any, now: int) -> list[Frame]:
        parent = fields.frame_name(message.header.frame_id)
        child = fields.frame_name(message.child_frame_id)
        transform = fields.transform_of(message.pose.pose.position, message.pose.pose.orientation)
        self._kinematics.add_odometry(parent, child, fields.stamp_of(message), transform, now)
        return self._after_motion(now)

    def _on_velocity(self, source: Input, message: Any, now: int) -> list[Frame]:
        self._kinematics.commands.command(fields.velocity_of(message), now)
        return self._after_motion(now)

    def _on_scan(self, source: Input, message: Any, now: int) -> list[Frame]:
        if lidar := source.role == "scan":
            limits = self.wiring.laser_min_range, self.wiring.laser_max_range
            scan = fields.laser_scan_of(message, *limits)
        else:
            scan = fields.range_scan_of(message)
        frame = fields.frame_name(message.header.frame_id)
        self._queue.add(Heard(fields.stamp_of(message), now, source.topic, frame, scan, lidar))
        return self._release()

    def _on_reading(self, source: Input, message: Any, now: int) -> list[Frame]:
        if source.role == "symbol":
            self._readings[source.name] = message.data.strip()
        else:
            read = fields.fingerprint_of if self.wiring.on_map else fields.vector_of
            self._readings[source.name] = read(message)
            if self._last_sweep is not None and 0 <= now - self._last_sweep <= SILENCE // 2:
                return []  # it goes with the next scan
        fix = self._kinematics.latest_fix(now)
        return [self._frame(fix, now)] if fix else []

    def _on_action(self, source: Input, message: Any, now: int) -> list[Frame]:
        self._readings = {}  # they were taken before the action ended
        return [Frame(now + self._clock_lead, None, action=message.data.strip())]

    def _on_cue(self, source: Input, message: Any, now: int) -> list[Frame]:
        return [Frame(now + self._clock_lead, None, cue=fields.cue_of(message))]

    def _after_motion(self, now: int) -> list[Frame]:
        if self.wiring.has_range_sensors:
            return self._release()
        fix = self._kinematics.latest_fix(now)
        last = self._last_fix
        if fix is None or (last and abs(fix.stamp - last.stamp) < _MOTION_PERIOD):
            return []
        return [self._frame(fix, now)]

    def _release(self, patient: bool = True) -> list[Frame]:
        return [frame for scan in self._queue.release(patient) if (frame := self._sweep(scan))]

    def _sweep(self, scan: Located) -> Frame | None:
        heard, mount, fix = scan
        self._move_to(fix)
        try:
            scans = self._sweeps.add(heard, mount, fix.pose or Pose())
        except HpomdpError as error:
            self.skip(f"a message on {heard.topic}: {error}")
            return None
        if not scans:
            return None
        self._last_sweep = heard.arrival
        return self._frame(fix, heard.arrival, scans)

    def _move_to(self, fix: Fix) -> None:
        if self._last_fix and not self._kinematics.continues(self._last_fix, fix):
            self.skip("a jump of the odometry: it was reset")
            self._restarted = True
            self._sweeps.clear()
        if self._last_fix and self._last_fix.pose is not None and fix.pose is None:
            self.skip("the odometry: two nodes publish it, and they disagree")
            self._sweeps.clear()
        self._last_fix = fix

    def _frame(self, fix: Fix, arrival: int, scans: tuple[Scan, ...] = ()) -> Frame:
        self._move_to(fix)
        frame = Frame(fix.stamp, fix.pose, scans, self._readings, restarted=self._restarted)
        self._readings, self._restarted, self._clock_lead = {}, False, fix.stamp - arrival
        return frame


_HANDLERS: dict[str, Callable[[MessagePath, Input, Any, int], list[Frame]]] = {
    "action": MessagePath._on_action,
    "symbol": MessagePath._on_reading,
    "vector": MessagePath._on_reading,
    "cue": MessagePath._on_cue,
    "tf_static": MessagePath._on_transforms,
    "tf": MessagePath._on_transforms,
    "odometry": MessagePath._on_odometry,
    "cmd_vel": MessagePath._on_velocity,
    "scan": MessagePath._on_scan,
    "range": MessagePath._on_scan,
}
