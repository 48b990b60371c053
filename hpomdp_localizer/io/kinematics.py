"""Where the robot and its sensors were at a given stamp, from TF and odometry."""

from __future__ import annotations

import math
from typing import NamedTuple

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.messages import frame_name
from hpomdp_localizer.io.odometry import DeadReckoning, OdometryTrack
from hpomdp_localizer.io.tf_buffer import TfBuffer, Transform
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import SECOND

_TF_PATIENCE = SECOND  # how far TF may lag behind before the odometry topic stands in


class Fix(NamedTuple):
    """The base in the odometry frame at one stamp."""

    stamp: int
    pose: Pose | None  # None for a robot whose motion is not measured
    track: OdometryTrack | None = None
    stretch: int = 0


class Kinematics:
    """The frame tree, and the odometry from TF, from a topic or from velocity commands.

    TF comes before the topic: where they differ, as under a filter that fuses an IMU, it is TF's
    odometry that a map to odom transform has to complete.
    """

    def __init__(self, wiring: Wiring) -> None:
        self.odom_frame = frame_name(wiring.odom_frame)  # both empty until known
        self.base_frame = frame_name(wiring.base_frame)
        self.commands = DeadReckoning()
        self._named_odom_frame = self.odom_frame
        self._motion = wiring.motion
        self._from_tf = wiring.odometry_from_tf and wiring.motion != "scans"
        self._given_mount = wiring.mount and Transform.level(wiring.mount)
        self._tree = TfBuffer()
        self._on_tf: dict[str, OdometryTrack] = {}  # by child frame
        self._on_topic: OdometryTrack | None = None

    def add_transform(
        self, parent: str, child: str, stamp: int, transform: Transform, now: int, static: bool
    ) -> None:
        """Take one transform of /tf or /tf_static."""
        self._tree.add(parent, child, stamp, transform, static)
        if self._from_tf and not static and self._is_odom(parent) and not self._is_odom(child):
            if child not in self._on_tf:
                self._on_tf[child] = OdometryTrack(parent, child)
            self._on_tf[child].add(stamp, transform.seen_from_above(), now)

    def add_odometry(
        self, parent: str, child: str, stamp: int, transform: Transform, now: int
    ) -> None:
        """Take the pose of a nav_msgs/Odometry."""
        if self._on_topic is None:
            self._on_topic = OdometryTrack(parent or "odom", child or "base_link")
        self._on_topic.add(stamp, transform.seen_from_above(), now)

    @property
    def has_odometry(self) -> bool:
        """Whether any has been heard."""
        return bool(self._on_tf or self._on_topic)

    def _is_odom(self, frame: str) -> bool:
        if self._named_odom_frame:
            return frame == self._named_odom_frame
        return "odom" in frame.rpartition("/")[2].lower()

    def tracks(self, sensor: str = "") -> list[OdometryTrack]:
        """The odometry that moves the base or, while that is unknown, `sensor`. TF's is first."""
        frame = self.base_frame or sensor
        lineage = self._tree.lineage(frame) if frame else list(self._on_tf)
        tracks = [self._on_tf[child] for child in lineage if child in self._on_tf][:1]
        topic = self._on_topic
        if topic and (not frame or self._tree.lineage(topic.child)[-1] == lineage[-1]):
            tracks.append(topic)
        return tracks

    def is_on_tf(self, now: int) -> bool:
        """Whether TF has just moved the base."""
        tracks = self.tracks() if self.base_frame else []
        fresh = bool(tracks) and 0 <= now - tracks[0].heard < _TF_PATIENCE // 2
        return fresh and tracks[0] is not self._on_topic

    def all_tracks(self) -> list[OdometryTrack]:
        """All odometry that has been heard, whatever it moves."""
        return [*self._on_tf.values(), *([self._on_topic] if self._on_topic else [])]

    def mount(self, sensor: str, stamp: int, last_try: bool = False) -> Transform | None:
        """The sensor's frame in the base frame, or None while nothing joins them.

        At the `last_try`, a robot with no odometry and no known base is taken to be its sensor.
        """
        if self._given_mount:
            return self._given_mount
        base = self.base_frame or self._base_under(sensor)
        if not base and last_try and self._motion == "scans":
            base = sensor
        mount = self._tree.lookup(base, sensor, stamp) if base else None
        if mount:
            self.base_frame = base
        return mount

    def _base_under(self, sensor: str) -> str:
        if self._motion == "odometry":
            return next((track.child for track in self.tracks(sensor)), "")
        lineage = self._tree.lineage(sensor)
        return next((name for name in lineage if name.endswith(("base_link", "footprint"))), "")

    def fix(self, stamp: int, now: int, tolerance: int = 0) -> Fix | None:
        """The odometry pose at `stamp`, which arrived at `now`; None while it is not known."""
        if self._motion != "odometry":
            return Fix(stamp, self.commands.at(now) if self._motion == "cmd_vel" else None)
        for track in self.tracks():
            if fix := self.fix_on(track, stamp, tolerance):
                self.odom_frame = track.parent
                return Fix(stamp, None) if track.is_contested(now) else fix
            if not tolerance and 0 < stamp - track.newest < _TF_PATIENCE:
                break
        return None

    def latest_fix(self, now: int) -> Fix | None:
        """The newest odometry pose."""
        if self._motion != "odometry":
            return self.fix(now, now)
        tracks = self.tracks()
        if not tracks:
            return None
        stalled = tracks[-1].newest - tracks[0].newest >= _TF_PATIENCE
        return self.fix(tracks[-1 if stalled else 0].newest, now)

    def fix_on(self, track: OdometryTrack, stamp: int, tolerance: int = 0) -> Fix | None:
        """The pose of the base at `stamp`, by this one source."""
        sample = track.at(stamp, tolerance)
        if sample is None:
            return None
        pose = sample.pose
        if self.base_frame not in ("", track.child):
            offset = self._tree.lookup(track.child, self.base_frame, stamp)
            if offset is None:
                return None
            pose = pose.compose(offset.seen_from_above())
        return Fix(stamp, pose, track, sample.stretch)

    def continues(self, before: Fix, after: Fix) -> bool:
        """Whether the robot really moved from one fix to the other."""
        if before.pose is None or after.pose is None:
            return True
        if after.track is not before.track and after.track:
            again = self.fix_on(after.track, before.stamp, _TF_PATIENCE // 4)
            if not (again and again.pose and math.hypot(*again.pose.to(before.pose)) < 0.05):
                return False  # the two sources disagree
            before = again
        return after.stretch == before.stretch
