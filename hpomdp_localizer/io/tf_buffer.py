"""The tree of coordinate frames that /tf and /tf_static describe.

Bags are read where there is no ROS, so this stands in for tf2. It says where a sensor sits on
the robot. Odometry, which needs interpolation, is kept in `odometry.py`.
"""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose

MAX_FRAMES = 2000
_JOINT_SAMPLES = 64  # kept for each moving joint

Vector = tuple[float, float, float]


class Transform(NamedTuple):
    """Where a frame lies in its parent frame: a shift in metres and a unit quaternion.

    Plain floats, since an array library spends longer on a call than this does on the sums.
    """

    shift: Vector = (0.0, 0.0, 0.0)
    quaternion: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0)  # x, y, z, w

    @classmethod
    def level(cls, pose: Pose) -> Transform:
        """An upright frame at `pose` in the parent's x-y plane."""
        half = pose.yaw / 2
        return cls((pose.x, pose.y, 0.0), (0.0, 0.0, math.sin(half), math.cos(half)))

    def rotate(self, vector: Vector) -> Vector:
        """A direction, given in this frame, as seen from the parent frame."""
        (x, y, z, w), (a, b, c) = self.quaternion, vector
        d, e, f = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
        return a + w * d + y * f - z * e, b + w * e + z * d - x * f, c + w * f + x * e - y * d

    def compose(self, other: Transform) -> Transform:
        """`other`, given in this frame, as seen from the parent frame."""
        (x, y, z, w), (a, b, c, d) = self.quaternion, other.quaternion
        dx, dy, dz = self.rotate(other.shift)
        return Transform(
            (self.shift[0] + dx, self.shift[1] + dy, self.shift[2] + dz),
            (
                w * a + x * d + y * c - z * b,
                w * b + y * d + z * a - x * c,
                w * c + z * d + x * b - y * a,
                w * d - x * a - y * b - z * c,
            ),
        )

    def inverse(self) -> Transform:
        """The parent frame as seen from this frame."""
        (x, y, z, w), (dx, dy, dz) = self.quaternion, self.shift
        back = Transform(quaternion=(-x, -y, -z, w))
        return Transform(back.rotate((-dx, -dy, -dz)), back.quaternion)

    def blend(self, other: Transform, share: float) -> Transform:
        """So much of the way to `other`, with the rotation by spherical linear interpolation."""
        cos = sum(a * b for a, b in zip(self.quaternion, other.quaternion, strict=True))
        angle, own, far = math.acos(min(abs(cos), 1.0)), 1 - share, share
        (a, b, c), (d, e, f) = self.shift, other.shift
        shift = own * a + far * d, own * b + far * e, own * c + far * f
        if angle > 1e-6:
            own, far = (math.sin(part * angle) / math.sin(angle) for part in (own, far))
        far *= math.copysign(1.0, cos)
        x, y, z, w = (
            own * a + far * b for a, b in zip(self.quaternion, other.quaternion, strict=True)
        )
        return Transform(shift, (x, y, z, w))

    def matrix(self) -> Floats:
        """(3, 4) the rotation and the shift."""
        return np.array([*map(self.rotate, ((1, 0, 0), (0, 1, 0), (0, 0, 1))), self.shift], float).T

    def seen_from_above(self) -> Pose:
        """The origin and the heading of the x axis, in the parent's x-y plane."""
        x, y, z, w = self.quaternion
        yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        return Pose(self.shift[0], self.shift[1], yaw)


class Link(NamedTuple):
    """A transform between two named frames, at a stamp."""

    parent: str
    child: str
    stamp: int
    transform: Transform


def frame_name(frame_id: str) -> str:
    """A frame's name without the leading slash of ROS 1."""
    return frame_id.lstrip("/")


class _Joint(NamedTuple):
    parent: str
    samples: deque[tuple[int, Transform]]  # stamps and transforms; only one if it is static
    static: bool

    def at(self, stamp: int) -> Transform:
        return min(self.samples, key=lambda sample: abs(sample[0] - stamp))[1]


class TfBuffer:
    """Frames by name, each with one parent. Names have no leading slash."""

    def __init__(self) -> None:
        self._joints: dict[str, _Joint] = {}
        self._static_lookups: dict[tuple[str, str], Transform] = {}

    def add(self, parent: str, child: str, stamp: int, transform: Transform, static: bool) -> bool:
        """Note where `child` lies in `parent` at `stamp`, or for good if it is `static`.

        Returns whether that may have changed the shape of the tree, and not just moved a joint.
        """
        joint = self._joints.get(child)
        if joint and joint.parent == parent and not (static or joint.static):
            joint.samples.append((stamp, transform))
            return False
        if child in self.lineage(parent):
            raise HpomdpError(f"the transform from {parent!r} to {child!r} closes a loop")
        if joint is None and len(self._joints) >= MAX_FRAMES:
            raise HpomdpError(f"there are over {MAX_FRAMES} frames")
        self._joints[child] = _Joint(parent, deque([(stamp, transform)], _JOINT_SAMPLES), static)
        self._static_lookups.clear()
        return True

    def lineage(self, frame: str, static: bool = False) -> list[str]:
        """`frame`, its parent, and so on up to the root, or as far as the links are `static`."""
        frames = [frame]
        while (joint := self._joints.get(frames[-1])) and (joint.static or not static):
            frames.append(joint.parent)
        return frames

    def lookup(self, parent: str, child: str, stamp: int) -> Transform | None:
        """Where `child` lies in `parent`, or None if nothing joins them.

        A joint that moves is taken at its sample nearest to `stamp`.
        """
        if known := self._static_lookups.get((parent, child)):
            return known
        up, down = self.lineage(parent), self.lineage(child)
        if up[-1] != down[-1]:
            return None
        while up and down and up[-1] == down[-1]:
            del up[-1], down[-1]
        transform = self._chain(up, stamp).inverse().compose(self._chain(down, stamp))
        if parent != child and all(self._joints[frame].static for frame in up + down):
            self._static_lookups[parent, child] = transform
        return transform

    def _chain(self, lineage: list[str], stamp: int) -> Transform:
        transform = Transform()
        for frame in lineage:
            transform = self._joints[frame].at(stamp).compose(transform)
        return transform
