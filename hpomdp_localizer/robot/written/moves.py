"""Named actions for written models, derived from odometry."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from hpomdp_localizer.geometry import Pose

AXES = ("ahead", "aside", "turn", "x", "y")  # three in the robot's frame, two in the odometry's
_DONE = 0.6  # of a move: past half way, by a margin that keeps a robot on a border from flickering


class Move(NamedTuple):
    """The motion that one named action stands for."""

    axis: str
    size: float  # metres or radians, signed


class Residual(NamedTuple):
    """Motion that has not yet made a whole move."""

    own: Pose = Pose()  # in the robot's frame
    x: float = 0.0  # along the odometry's axes
    y: float = 0.0


class MoveCounter:
    """Adds up odometry, and names a move each time the robot has made most of one.

    What is left over is carried forward, so errors do not build up. Motion for which there is no
    move is kept up to one move's worth: a robot that reverses and returns has not advanced.
    """

    def __init__(self, moves: Mapping[str, Move]) -> None:
        self._moves = moves
        self._units = {move.axis: abs(move.size) for move in moves.values()}
        self._residuals = dict.fromkeys(self._units, 0.0)
        self._last: Pose | None = None

    @property
    def offset(self) -> float:
        """How far the robot is from where its moves so far would put it, in moves."""
        return math.hypot(*(self._residuals[axis] / unit for axis, unit in self._units.items()))

    @property
    def heading(self) -> float:
        """Radians that the robot is turned from the way its model takes for ahead.

        That is where its turns so far would point it or, if it moves along x and y, the x axis.
        """
        if self._last and self._units.keys() & {"x", "y"}:
            return self._last.yaw
        return self._residuals.get("turn", 0.0)

    @property
    def residual(self) -> Residual:
        """Where the robot is, from where its moves so far would put it."""
        ahead, aside, _, x, y = (self._residuals.get(axis, 0.0) for axis in AXES)
        return Residual(Pose(ahead, aside, self.heading), x, y)

    def restart(self) -> None:
        """The next odometry pose is not motion."""
        self._last = None

    def advance(self, odometry: Pose) -> list[str]:
        """The moves completed since the last odometry pose."""
        last, self._last = self._last or odometry, odometry
        motion = (*last.to(odometry), odometry.x - last.x, odometry.y - last.y)
        for axis, amount in zip(AXES, motion, strict=True):
            if axis in self._residuals:
                self._residuals[axis] += amount
        done = []
        while name := self._furthest_done():
            done.append(name)
            self._residuals[self._moves[name].axis] -= self._moves[name].size
        for axis, unit in self._units.items():
            self._residuals[axis] = min(max(self._residuals[axis], -unit), unit)
        return done

    def _furthest_done(self) -> str | None:
        shares = {name: self._residuals[axis] / size for name, (axis, size) in self._moves.items()}
        done = [name for name, share in shares.items() if share >= _DONE]
        return max(done, key=shares.__getitem__, default=None)
