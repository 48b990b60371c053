"""Moving a lost robot, slowly and clear of obstacles, so that it sees something new."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.view import BEARING, RETURNED, X, Y
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.robot.scan import Scan

SPEED = 0.15  # metres a second
TURN_RATE = 0.5  # radians a second
PATIENCE = 2.0  # seconds of standing still, in which most views are recognised
TIME_LIMIT = 300.0  # seconds: a robot that is on the wrong map must not roam for ever
SIDE_MARGIN = 0.05  # metres kept free beside the robot
STOP_MARGIN = 0.3  # metres kept free ahead of it
OPEN_MARGIN = 1.0  # metres free ahead at which it stops turning and sets off
AHEAD = np.radians(np.arange(-25, 26, 5))  # sectors, most of which must have a reading to creep


class Velocity(NamedTuple):
    """A command for the base."""

    speed: float = 0.0  # metres a second, forwards
    turn_rate: float = 0.0  # radians a second, anticlockwise


class Surroundings(NamedTuple):
    """What the range sensors show, in the robot's frame."""

    obstacles: Floats  # (n, 2)
    sees_ahead: bool

    @classmethod
    def of(cls, scans: Sequence[Scan]) -> Surroundings:
        """Read `scans` cautiously: what is too close to measure is an obstacle."""
        rays = rays_of([_with_nearest_hits(scan) for scan in scans])
        counts, _ = np.histogram(rays[:, BEARING], AHEAD)
        return cls(rays[rays[:, RETURNED] > 0][:, [X, Y]], bool(np.mean(counts > 0) > 0.5))

    def nearest(self) -> float:
        """Metres from the robot's centre to the nearest obstacle."""
        return float(np.hypot(*self.obstacles.T).min(initial=math.inf))

    def free_ahead(self, radius: float) -> float:
        """Metres that a disc can move straight ahead."""
        if not self.sees_ahead:
            return 0.0
        x, y = self.obstacles.T
        in_the_way = (x > 0) & (np.abs(y) < radius)
        return float(
            (x[in_the_way] - np.sqrt(radius**2 - y[in_the_way] ** 2)).min(initial=math.inf)
        )

    def open_side(self) -> float:
        """+1 if the nearest obstacle in front is on the right, else -1."""
        front = self.obstacles[self.obstacles[:, 0] > 0]
        return -1.0 if len(front) and front[np.hypot(*front.T).argmin(), 1] > 0 else 1.0


class Search:
    """Waits, turns once on the spot, then creeps ahead and turns away from what it meets."""

    def __init__(self, robot_radius: float) -> None:
        self._radius = robot_radius
        self.restart()

    def restart(self) -> None:
        """Begin a new search with the next step."""
        self.given_up = False
        self.under_way = False
        self._began: float | None = None
        self._heading: float | None = None
        self._turned = 0.0  # radians since the robot last crept
        self._looking_round = True
        self._side = 0.0  # which way it is turning from an obstacle, if it is

    def step(self, time: float, odometry: Pose, scans: Sequence[Scan]) -> Velocity:
        """The command for a robot that is lost at `time`, in seconds, and sees `scans`."""
        if self._began is None or time < self._began:
            self._began = time
        if self._heading is not None:
            self._turned += abs(math.remainder(odometry.yaw - self._heading, math.tau))
        self._heading = odometry.yaw
        self.given_up = time - self._began > TIME_LIMIT
        self.under_way = PATIENCE <= time - self._began <= TIME_LIMIT
        return self._choose(Surroundings.of(scans)) if self.under_way else Velocity()

    def _choose(self, around: Surroundings) -> Velocity:
        can_turn = len(around.obstacles) > 0 and around.nearest() > self._radius
        if self._looking_round and can_turn and self._turned < math.tau:
            return Velocity(turn_rate=TURN_RATE)
        if self._looking_round:
            self._looking_round, self._turned = False, 0.0
        # After a whole turn with no open way, a short one will do.
        choosy = self._side and can_turn and self._turned < math.tau
        if around.free_ahead(self._radius + SIDE_MARGIN) > (OPEN_MARGIN if choosy else STOP_MARGIN):
            self._side = self._turned = 0.0
            return Velocity(speed=SPEED)
        if not can_turn:
            return Velocity()
        self._side = self._side or around.open_side()
        return Velocity(turn_rate=self._side * TURN_RATE)


def _with_nearest_hits(scan: Scan) -> Scan:
    ranges = scan.checked_ranges()
    return replace(scan, ranges=np.where(np.isneginf(ranges), scan.range_min + 1e-3, ranges))
