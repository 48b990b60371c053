"""Poses in the plane, in metres and radians (REP 103)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError

_HUGE = 1e9  # metres or radians


def wrap(angle: float) -> float:
    """The same angle in [-pi, pi)."""
    return (angle + math.pi) % math.tau - math.pi


class Pose(NamedTuple):
    """Where a frame lies in its parent frame; also the rigid motion that takes it there."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def compose(self, other: Pose) -> Pose:
        """`other`, given in this frame, as seen from the parent frame."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(
            self.x + cos * other.x - sin * other.y,
            self.y + sin * other.x + cos * other.y,
            wrap(self.yaw + other.yaw),
        )

    def to(self, other: Pose) -> Pose:
        """`other`, given in the parent frame, as seen from this frame."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        dx, dy = other.x - self.x, other.y - self.y
        return Pose(cos * dx + sin * dy, cos * dy - sin * dx, wrap(other.yaw - self.yaw))

    def inverse(self) -> Pose:
        """The parent frame as seen from this frame."""
        return self.to(Pose())

    def apply(self, points: Floats) -> Floats:
        """Points (..., 2), given in this frame, as seen from the parent frame."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return points @ np.array([[cos, sin], [-sin, cos]]) + (self.x, self.y)


def checked_pose(values: Sequence[float], what: str) -> Pose:
    """A user's x, y and yaw. `what` names them in the error."""
    try:
        x, y, yaw = map(float, values)
    except (TypeError, ValueError) as error:
        raise HpomdpError(f"{what} must be three numbers: x, y and yaw") from error
    if not abs(x) + abs(y) + abs(yaw) < _HUGE:
        raise HpomdpError(f"{what} is no pose: {x}, {y}, {yaw}")
    return Pose(x, y, yaw)


def checked_covariance(values: ArrayLike, heading_optional: bool = False) -> Floats:
    """A user's (3, 3) covariance of x, y and yaw. The yaw's variance may be optional: infinite."""
    try:
        covariance = np.array(values, float)
    except (TypeError, ValueError) as error:
        raise HpomdpError("a pose's covariance must be 3 x 3 numbers") from error
    if heading_optional and covariance.shape == (3, 3):
        covariance[2, 2] = np.minimum(covariance[2, 2], _HUGE)
    sound = covariance.shape == (3, 3) and np.isfinite(covariance).all()
    if not sound or (np.diag(covariance) < 0).any():
        raise HpomdpError("a pose's covariance must be 3 x 3, finite, and not negative")
    return covariance
