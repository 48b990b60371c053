"""Driving a lost robot, slowly and clear of obstacles, to where its doubt ends.

`active_localization` plans on the map. Whatever it plans, the robot only turns and creeps where
its latest scan shows room.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.behaviors.active_localization import plan_move, warm_up
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose, checked_pose, wrap
from hpomdp_localizer.grid.survey import FARTHEST
from hpomdp_localizer.grid.view import BEARING, RETURNED, X, Y
from hpomdp_localizer.robot.opening import AnyLocalizer, has_map
from hpomdp_localizer.robot.rays import Scans, listed, rays_of
from hpomdp_localizer.robot.scan import Scan

SPEED = 0.15  # metres a second
TURN_RATE = 0.5  # radians a second
PATIENCE = 2.0  # seconds of standing still, in which most views are recognised
TIME_LIMIT = 300.0  # seconds: a robot that is on the wrong map must not roam for ever
SIDE_MARGIN = 0.05  # metres kept free beside the robot
STOP_MARGIN = 0.3  # metres kept free ahead of it
OPEN_MARGIN = 1.0  # metres free ahead at which it stops turning and sets off
AHEAD = np.radians(np.arange(-25, 26, 5))  # sectors, most of which must have a reading to creep
ROUND = np.radians(np.arange(-180, 181, 20))  # sectors, all of which must have one to see all round
HYPOTHESES = 48  # the most that a plan allows for
REPLAN = 3.0  # seconds between plans
LOOK_AHEAD, ARRIVED = 0.5, 0.15  # metres
STRAIGHT_ENOUGH = 0.35  # radians; with its aim further aside, the robot turns on the spot
SWERVES = np.radians(sorted(range(-90, 91, 6), key=abs))  # from its aim, in order of preference
NEARBY = 2.0  # metres within which the robot has had a good look
_SQUARE = 0.2  # metres between the points by which that is remembered
MEMORY = 120.0  # seconds for which something that stood on a route is taken to be there


class Velocity(NamedTuple):
    """A command for the base."""

    speed: float = 0.0  # metres a second, forwards
    turn_rate: float = 0.0  # radians a second, anticlockwise


class Surroundings(NamedTuple):
    """What the range sensors show, in the robot's frame."""

    obstacles: Floats  # (n, 2)
    ends: Floats  # (rays, 2) of every ray, whether it met something or not
    sees_ahead: bool
    sees_all_round: bool

    @classmethod
    def of(cls, scans: Sequence[Scan]) -> Surroundings:
        """Read `scans` cautiously: what is too close to measure is an obstacle."""
        rays = rays_of([_with_nearest_hits(scan) for scan in scans])
        ahead, round_ = (np.histogram(rays[:, BEARING], edges)[0] > 0 for edges in (AHEAD, ROUND))
        obstacles = rays[rays[:, RETURNED] > 0][:, [X, Y]]
        return cls(obstacles, rays[:, [X, Y]], bool(ahead.mean() > 0.5), bool(round_.all()))

    def allow_turning(self, radius: float) -> bool:
        """Whether something is seen, and none of it within `radius` of the robot's centre."""
        return len(self.obstacles) > 0 and bool(np.hypot(*self.obstacles.T).min() > radius)

    def free_ahead(self, radius: float) -> float:
        """Metres that a disc can move straight ahead."""
        return self.free_towards(0.0, radius) if self.sees_ahead else 0.0

    def free_towards(self, bearing: float, radius: float) -> float:
        """Metres that a disc can move along `bearing`, for all that the sensors show."""
        x, y = Pose(yaw=-bearing).apply(self.obstacles).T
        in_the_way = (x > 0) & (np.abs(y) < radius)
        free = x[in_the_way] - np.sqrt(radius**2 - y[in_the_way] ** 2)
        return float(free.min(initial=math.inf))

    def open_side(self) -> float:
        """+1 if the nearest obstacle in front is on the right, else -1."""
        front = self.obstacles[self.obstacles[:, 0] > 0]
        return -1.0 if len(front) and front[np.hypot(*front.T).argmin(), 1] > 0 else 1.0


class Creeper:
    """Creeps ahead and turns away from what it meets: the way to move with no plan."""

    def __init__(self, robot_radius: float) -> None:
        self._radius = robot_radius
        self._side = 0.0  # which way it is turning from an obstacle, if it is
        self._turned = 0.0  # radians since it last crept

    def command(self, around: Surroundings, turned: float) -> Velocity:
        """The next command, after the robot has `turned` so many radians since the last."""
        self._turned += turned
        can_turn = around.allow_turning(self._radius)
        # After a whole turn with no open way, a short one will do.
        choosy = self._side and can_turn and self._turned < math.tau
        if around.free_ahead(self._radius + SIDE_MARGIN) > (OPEN_MARGIN if choosy else STOP_MARGIN):
            self._side = self._turned = 0.0
            return Velocity(speed=SPEED)
        if not can_turn:
            return Velocity()
        self._side = self._side or around.open_side()
        return Velocity(turn_rate=self._side * TURN_RATE)


class Search:
    """Tells a robot how to move until its localiser is sure. Call `command` after each update."""

    def __init__(
        self, localizer: AnyLocalizer, robot_radius: float, time_limit: float = TIME_LIMIT
    ):
        """`robot_radius` is in metres, to its furthest corner. It gives up after `time_limit` s."""
        if not has_map(localizer):
            raise HpomdpError("a search needs a Localizer with a map")
        for name, value in (("robot_radius", robot_radius), ("time_limit", time_limit)):
            if not (isinstance(value, Real) and 0 < value < math.inf):
                raise HpomdpError(f"{name} must be a number over 0, not {value!r}")
        self.localizer, self._radius, self._time_limit = localizer, robot_radius, time_limit
        warm_up(localizer.model)
        self.restart()

    def restart(self) -> None:
        """Begin a new search with the next command."""
        self.failure: str | None = None  # why it has given up, if it has
        self.has_set_off = False
        self._began: float | None = None
        self._creeper, self._last = Creeper(self._radius), Pose()
        self._to_turn = math.tau  # radians that are left of looking round
        self._planned_at = -math.inf
        # Points in the odometry's frame: where it is going, the floor that it has seen from nearby,
        # and what has stood in its way, with the time.
        self._route: Floats = np.empty((0, 2))
        self._inspected: Floats = np.empty((0, 2))
        self._blockers: Floats = np.empty((0, 3))

    def command(self, seconds: float, odometry: Sequence[float] | None, scan: Scans) -> Velocity:
        """The speed and turn rate for a robot that has this odometry pose and scan at `seconds`.

        Both are 0 while it is localized, and once the search has given up. Being found makes the
        next loss a new search. Bad input raises, and changes nothing.
        """
        if not (isinstance(seconds, Real) and math.isfinite(seconds)):
            raise HpomdpError(f"a search's time must be a number of seconds, not {seconds!r}")
        pose = self.localizer.odometry if odometry is None else checked_pose(odometry, "odometry")
        scans, estimate = listed(scan), self.localizer.estimate
        around = Surroundings.of(scans)
        if (estimate and estimate.localized) or (self._began is not None and seconds < self._began):
            self.restart()
        if estimate is None or estimate.localized or self.failure:
            return Velocity()
        if self._began is None:
            self._began, self._last = seconds, pose
        turned, self._last = abs(wrap(pose.yaw - self._last.yaw)), pose
        if seconds - self._began > self._time_limit:
            self.failure = f"not found in {self._time_limit:.0f} s of searching: is the map right?"
        self.has_set_off = seconds - self._began >= PATIENCE
        if self.failure or not (self.has_set_off and scans):
            return Velocity()

        self._to_turn -= turned
        if self._to_turn > 0 and not around.sees_all_round and around.allow_turning(self._radius):
            return Velocity(turn_rate=TURN_RATE)
        self._to_turn = 0.0
        if seconds - self._planned_at >= REPLAN:
            reach = min(max(each.range_max for each in scans), FARTHEST)
            self._plan(seconds, pose, around, reach, estimate.status == "ambiguous_floor")
        if self.failure:
            return Velocity()
        return (
            self._follow(pose, around)
            if len(self._route)
            else self._creeper.command(around, turned)
        )

    def _plan(
        self, seconds: float, pose: Pose, around: Surroundings, reach: float, floors_tied: bool
    ) -> None:
        self._note_blockers(seconds, pose.apply(around.obstacles))
        self._note_inspected(pose, around)
        into_robot = pose.inverse()
        obstacles = np.vstack([around.obstacles, into_robot.apply(self._blockers[:, :2])])
        hypotheses, model = self.localizer.hypotheses(HYPOTHESES), self.localizer.model
        radius, inspected = self._radius + SIDE_MARGIN, into_robot.apply(self._inspected)
        plan = plan_move(model, hypotheses, radius, reach, obstacles, inspected)
        self._route = pose.apply(plan.route) if plan else np.empty((0, 2))
        self._planned_at = seconds
        if floors_tied and not (plan and plan.gain):
            self.failure = "no view within reach tells the floors apart: give the floor, or a cue"

    def _note_inspected(self, pose: Pose, around: Surroundings) -> None:
        lengths = np.hypot(*around.ends.T)[:, None]
        near = around.ends * np.minimum(NEARBY / lengths, 1)
        swept = pose.apply(near[:, None] * np.linspace(0, 1, 12)[:, None]).reshape(-1, 2)
        squares = np.rint(np.vstack([self._inspected, swept]) @ (1, 1j) / _SQUARE)
        self._inspected = (np.unique(squares) * _SQUARE).view(float).reshape(-1, 2)

    def _note_blockers(self, seconds: float, obstacles: Floats) -> None:
        """Remember what stands on the route, or a shut door would be tried again once unseen."""
        on_route = obstacles[KDTree(self._route).query(obstacles)[0] < self._radius / 2]
        recent = self._blockers[self._blockers[:, 2] > seconds - MEMORY]
        self._blockers = np.vstack([recent, np.insert(on_route, 2, seconds, axis=1)])

    def _follow(self, pose: Pose, around: Surroundings) -> Velocity:
        """Pure pursuit, along the free bearing that is nearest to the route's."""
        ahead = pose.inverse().apply(self._route)
        while len(ahead) > 1 and math.hypot(*ahead[0]) < LOOK_AHEAD:
            ahead, self._route = ahead[1:], self._route[1:]
        if math.hypot(*ahead[0]) < ARRIVED:
            self._to_turn, self._planned_at = math.tau, -math.inf
            return Velocity()
        width, bearings = self._radius + SIDE_MARGIN, math.atan2(*ahead[0, ::-1]) + SWERVES
        free = (each for each in bearings if around.free_towards(each, width) > STOP_MARGIN + 0.05)
        aim = wrap(float(next(free, bearings[0])))
        may_creep = abs(aim) < STRAIGHT_ENOUGH and around.free_ahead(width) > STOP_MARGIN
        turn_rate = min(max(2 * aim, -TURN_RATE), TURN_RATE) * around.allow_turning(self._radius)
        return Velocity(SPEED * may_creep, turn_rate)


def _with_nearest_hits(scan: Scan) -> Scan:
    ranges = scan.checked_ranges()
    return replace(scan, ranges=np.where(np.isneginf(ranges), scan.range_min + 1e-3, ranges))
