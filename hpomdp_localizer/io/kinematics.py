"""Where the robot and its sensors were at a given stamp, from TF and odometry."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.odometry import DeadReckoning, OdometryTrack
from hpomdp_localizer.io.tf_buffer import MAX_FRAMES, TfBuffer, Transform, frame_name
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.frame import SECOND

_TF_PATIENCE = SECOND  # how far TF may lag behind before the odometry topic stands in
_BASE_NAMES = ("base_link", "footprint")


class Fix(NamedTuple):
    """The base in the odometry frame at one stamp."""

    stamp: int
    pose: Pose | None  # None for a robot whose motion is not measured
    track: OdometryTrack | None = None
    stretch: int = 0
    frame: str = ""  # the odometry frame


class Kinematics:
    """The frame tree, and the odometry from TF, from a topic or from velocity commands.

    The odometry is the one moving link between the odometry frame and the base. Static links may
    lie on either side of it, and it may point either way. TF comes before the topic: where they
    differ, as under a filter that fuses an IMU, it is TF's that our transform has to complete.
    """

    def __init__(self, wiring: Wiring) -> None:
        self.odom_frame = frame_name(wiring.odom_frame)  # both empty until known
        self.base_frame = frame_name(wiring.base_frame)
        self.commands = DeadReckoning()
        self._named_odom_frame, self._map_frame = self.odom_frame, frame_name(wiring.map_frame)
        self._motion = wiring.motion
        self._from_tf = wiring.odometry_from_tf and wiring.motion != "scans"
        self._given_mount = wiring.mount and Transform.level(wiring.mount)
        self._tree = TfBuffer()
        self._on_tf: dict[str, OdometryTrack] = {}  # by the frame that each moves
        self._on_topic: OdometryTrack | None = None
        # Every message asks these, and the answers change only with the shape of the tree.
        self._odom_frame_over = lru_cache(MAX_FRAMES)(self._find_odom_frame_over)
        self._is_odom = lru_cache(MAX_FRAMES)(self._has_odom_name)
        self._tracks_of = lru_cache(MAX_FRAMES)(self._find_tracks)

    @property
    def lacks_odometry(self) -> bool:
        """Whether odometry is needed, and none has been heard."""
        return self._motion == "odometry" and not self.all_tracks()

    def add_transform(
        self, parent: str, child: str, stamp: int, transform: Transform, now: int, static: bool
    ) -> None:
        """Take one transform of /tf or /tf_static. A localiser's, from the map, is left out."""
        if parent == self._map_frame != self._named_odom_frame:
            return
        if self._tree.add(parent, child, stamp, transform, static):
            self._odom_frame_over.cache_clear()
            self._tracks_of.cache_clear()
        if static or not self._from_tf or (self._is_odom(parent) and self._is_odom(child)):
            return
        if self._is_odom(child):
            parent, child, transform = child, parent, transform.inverse()
        elif not self._is_odom(self._odom_frame_over(parent)):
            return
        if child not in self._on_tf:
            self._on_tf[child] = OdometryTrack(parent, child)
            self._tracks_of.cache_clear()
        self._on_tf[child].add(stamp, transform, now)

    def add_odometry(
        self, parent: str, child: str, stamp: int, transform: Transform, now: int
    ) -> None:
        """Take the pose of a nav_msgs/Odometry."""
        if self._on_topic is None:
            self._on_topic = OdometryTrack(parent or "odom", child or "base_link")
            self._tracks_of.cache_clear()
        self._on_topic.add(stamp, transform, now)

    def _has_odom_name(self, frame: str) -> bool:
        if self._named_odom_frame:
            return frame == self._named_odom_frame
        return "odom" in frame.rpartition("/")[2].lower()

    def _find_odom_frame_over(self, frame: str) -> str:
        """The odometry frame to which `frame` is fixed or, with none, the topmost frame."""
        fixed = self._tree.lineage(frame, static=True)
        return next(filter(self._is_odom, fixed), fixed[-1])

    def tracks(self, sensor: str = "") -> list[OdometryTrack]:
        """The odometry that moves the base or, while that is unknown, `sensor`. TF's is first."""
        return self._tracks_of(self.base_frame or sensor)

    def _find_tracks(self, frame: str) -> list[OdometryTrack]:
        lineage = self._tree.lineage(frame) if frame else list(self._on_tf)
        tracks = [self._on_tf[child] for child in lineage if child in self._on_tf][:1]
        if tracks and frame and tracks[0].parent in lineage[: lineage.index(tracks[0].child)]:
            tracks = []  # a link above the odometry frame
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

    def body_root(self) -> tuple[str, Pose] | None:
        """The root of the robot's tree, and its pose in the base frame.

        None in the usual tree, where the odometry frame is above the base.
        """
        lineage = self._tree.lineage(self.base_frame)
        if self._motion == "scans":
            lineage = self._tree.lineage(self.base_frame, static=True)
        elif self.odom_frame in lineage or self._tree.lineage(self.odom_frame)[-1] != lineage[-1]:
            return None
        root = self._tree.lookup(self.base_frame, lineage[-1], 0)
        return (lineage[-1], root.seen_from_above()) if root and self.base_frame else None

    def mount(self, sensor: str, stamp: int, last_try: bool = False) -> Transform | None:
        """The sensor's frame in the base frame, or None while nothing joins them.

        At the `last_try`, a robot with no odometry and no known base is taken to be its sensor.
        """
        if self._given_mount:
            return self._given_mount
        base = self.base_frame or self._base_under(sensor)
        if not base and last_try and self._motion == "scans":
            base = sensor
            if not base:
                return Transform()
        mount = self._tree.lookup(base, sensor, stamp) if base else None
        if mount:
            self.base_frame = base
        return mount

    def _base_under(self, sensor: str) -> str:
        """The frame that odometry moves, unless that is an inner frame of a lidar odometry."""
        named = next(
            (name for name in self._tree.lineage(sensor) if name.endswith(_BASE_NAMES)), ""
        )
        if self._motion != "odometry":
            return named
        for track in self.tracks(sensor):
            is_inner = self._odom_frame_over(track.parent) != track.parent
            return named if is_inner and named else track.child
        return ""

    def fix(self, stamp: int, now: int, tolerance: int = 0) -> Fix | None:
        """The odometry pose at `stamp`, which arrived at `now`; None while it is not known."""
        if self._motion != "odometry":
            return Fix(stamp, self.commands.at(now) if self._motion == "cmd_vel" else None)
        for track in self.tracks():
            if fix := self.fix_on(track, stamp, tolerance):
                self.odom_frame = fix.frame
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
        transform, frame = sample.transform, self._odom_frame_over(track.parent)
        if frame != track.parent and (above := self._tree.lookup(frame, track.parent, stamp)):
            transform = above.compose(transform)
        if self.base_frame not in ("", track.child):
            below = self._tree.lookup(track.child, self.base_frame, stamp)
            if below is None:
                return None
            transform = transform.compose(below)
        pose = sample.pose if transform is sample.transform else transform.seen_from_above()
        return Fix(stamp, pose, track, sample.stretch, frame)

    def continues(self, before: Fix, after: Fix) -> bool:
        """Whether the robot really moved from one fix to the other."""
        if before.pose is None or after.track is None:
            return True
        if (after.track, after.frame) != (before.track, before.frame):
            again = self.fix_on(after.track, before.stamp, _TF_PATIENCE // 4)
            if not (again and again.pose and math.hypot(*again.pose.to(before.pose)) < 0.05):
                return False  # the two sources disagree
            before = again
        return after.stretch == before.stretch
