"""Deciding which scans are filter steps, and how much new evidence each holds.

Evidence grows with what the robot sees anew, not with the scan rate: a scan from where the last
was taken repeats its errors, and counting both would make the filter sure and wrong.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose, checked_pose
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.motion import Motion
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.view import BEARING, NO_RAYS, RANGE, Rays, View, thin
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.rays import Scans, rays_of

STEP_METRES = 0.35
STEP_RADIANS = 0.35
FRESH_METRES = 0.7  # of driving, after which a direction shows something new
RAY_WIDTH = 0.3  # radians of view that count as one independent ray
RAY_MOST = 0.9  # what a ray with no near neighbour counts for
STALE_WEIGHT = 0.2  # what a view counts for if none of it is new: enough to hold the heading
SECTORS = 64
CHANGED_METRES = 0.5  # by which a ray must differ from the last in its direction
CHANGED_SHARE = 0.6  # of a view that must differ from the last to be a step without motion
UNSEEN_SHARE = 0.3  # or that must lie in directions never seen
GLANCE_SHARE = 0.15  # of a view that must differ to be worth checking against the pose
WAIT_SCANS = 100  # a robot that goes on standing may have been taken on another ride
# Metres between two calls past which odometry has been reset, and has not moved.
LONGEST_STRIDE, LONGEST_TO_ORIGIN = 4.0, 1.75
_NO_MOTION = Motion(Pose(), 0.0, 0.0)
_STILL = 1e-3  # metres plus radians: a change of odometry under this is no motion
# Odometry that goes a long way without leaving a small reach is trembling, in the same units.
_TREMBLE_REACH, _TREMBLE_WAY = 0.03, 0.09
_DRIVEN, _LAST_RANGE = range(2)  # the rows of a pacer's memory


class Tick(NamedTuple):
    """What one scan, or one cue, amounts to."""

    step: Step | None  # the filter step that it completes, if any
    motion: Motion  # odometry since the last step, this one included
    change: Pose  # odometry since the last tick
    rays: Rays
    standing: bool = False  # the robot has not moved since the last tick
    glance: View | None = (
        None  # a standing robot's view that has changed, but too little for a step
    )


IDLE = Tick(None, _NO_MOTION, Pose(), NO_RAYS)


class _Stillness:
    """Tells a robot that stands from one that moves, though its odometry may tremble."""

    def __init__(self) -> None:
        self._offset = Pose()  # from where the odometry came within its present reach
        self._way = 0.0  # how far it has gone since

    def holds_after(self, change: Pose) -> bool:
        size = _size(change)
        if size < _STILL:
            return True
        self._offset, self._way = self._offset.compose(change), self._way + size
        if _size(self._offset) > _TREMBLE_REACH:
            self._offset, self._way = Pose(), 0.0
        return self._way > _TREMBLE_WAY


def _size(change: Pose) -> float:
    return math.hypot(change.x, change.y) + abs(change.yaw)


class Pacer:
    """Turns odometry poses, scans and readings, at any rate, into steps."""

    def __init__(self, model: GridModel):
        self._hierarchy = model.hierarchy
        self._lifts = bool(model.building.links)
        self._motion = _NO_MOTION
        self._odometry: Pose | None = None
        self._stillness = _Stillness()
        self._yaw = 0.0
        self._standing = 0  # calls since the robot last moved
        self._readings: dict[str, Floats] = {}  # the latest of each sensor, held for the next step
        self._heard: set[str] = set()
        # For each sector of the odometry frame: metres driven since it was seen, and its range.
        self._memory = np.empty((2, SECTORS))
        self.refresh()

    def refresh(self) -> None:
        """Take the next evidence in full, as if nothing had been seen yet."""
        self._heard.clear()
        self._memory[_DRIVEN], self._memory[_LAST_RANGE] = FRESH_METRES, np.nan

    def restart_odometry(self) -> None:
        """The next odometry pose says nothing of motion."""
        self._odometry = None

    def cue(self, likelihoods: Mapping[str, float]) -> Tick:
        """A cue is a step of its own. It also puts off the next possible lift ride."""
        step = Step(cue=self._hierarchy.cue_likelihoods(likelihoods))
        self._standing = min(self._standing, 2)
        return Tick(step, self._motion, Pose(), NO_RAYS)

    def ticks(self, frame: Frame, readings: Mapping[str, Floats]) -> Iterator[Tick]:
        """Take all that a frame holds, with `readings` in place of its own, which are unchecked."""
        if frame.restarted:
            self.restart_odometry()
        if frame.cue is not None:
            yield self.cue(frame.cue)
        if frame.odometry is not None:
            yield self.pace(frame.odometry, frame.scans, readings)

    def pace(self, odometry: Sequence[float], scans: Scans, readings: Mapping[str, Floats]) -> Tick:
        """Take the scans and readings of one moment. Bad ones raise, and change nothing."""
        rays = rays_of(scans)
        change = self._move(checked_pose(odometry, "odometry"))
        self._readings.update(readings)
        sectors = thin(rays, SECTORS)
        changed, unseen = _novelty(sectors, self._yaw, self._memory)
        _, travelled, turned = self._motion
        standing = self._standing > 0
        waited = self._lifts and self._standing % WAIT_SCANS == 2
        if not (
            travelled >= STEP_METRES
            or turned >= STEP_RADIANS
            or changed >= CHANGED_SHARE
            or unseen >= UNSEEN_SHARE
            or not self._heard.issuperset(self._readings)
            or (self._lifts and self._standing == 1 and travelled > _STILL)  # stopped in a lift?
        ):
            step = Step(waited=True) if waited else None
            worth_a_glance = standing and changed > GLANCE_SHARE
            glance = View(sectors, _independence(sectors)) if worth_a_glance else None
            return Tick(step, self._motion, change, rays, standing, glance)

        fresh = _remember(sectors, self._yaw, travelled, self._memory)
        weight = _independence(sectors) * max(fresh, changed, STALE_WEIGHT)
        view = View(sectors, weight) if len(rays) else None
        motion = self._motion if travelled + turned > 0 else None
        step = Step(motion, view, self._readings or None, waited=waited)
        self._heard.update(self._readings)
        self._motion, self._readings = _NO_MOTION, {}
        return Tick(step, _NO_MOTION, change, rays, standing)

    def _move(self, odometry: Pose) -> Pose:
        change = Pose() if self._odometry is None else self._odometry.to(odometry)
        at_origin = math.hypot(odometry.x, odometry.y) < STEP_METRES
        if math.hypot(change.x, change.y) > (LONGEST_TO_ORIGIN if at_origin else LONGEST_STRIDE):
            change = Pose()
        self._odometry = odometry
        self._yaw += change.yaw
        total, travelled, turned = self._motion
        total = total.compose(change)
        if self._stillness.holds_after(change):  # only the net change counts
            self._standing += 1
            travelled, turned = max(travelled, math.hypot(*total[:2])), max(turned, abs(total.yaw))
        else:
            self._standing = 0
            travelled, turned = travelled + math.hypot(change.x, change.y), turned + abs(change.yaw)
        self._motion = Motion(total, travelled, turned)
        return change


@njit(cache=True)
def _sector(bearing: float) -> int:
    return round(bearing / math.tau * SECTORS) % SECTORS


@njit(cache=True)
def _novelty(rays: Rays, yaw: float, memory: Floats) -> tuple[float, float]:
    """The shares of rays that differ from the last in their direction, and that are the first."""
    changed = unseen = 0
    for ray in rays:
        last = memory[_LAST_RANGE, _sector(yaw + ray[BEARING])]
        changed += abs(ray[RANGE] - last) > CHANGED_METRES
        unseen += math.isnan(last)
    return changed / max(len(rays), 8), unseen / max(len(rays), 1)


@njit(cache=True)
def _remember(rays: Rays, yaw: float, travelled: float, memory: Floats) -> float:
    """Note a view, and return the share of it that is new."""
    for sector in range(SECTORS):
        memory[_DRIVEN, sector] += travelled
    fresh = 0.0
    for ray in rays:
        fresh += min(memory[_DRIVEN, _sector(yaw + ray[BEARING])] / FRESH_METRES, 1.0)
    for ray in rays:
        sector = _sector(yaw + ray[BEARING])
        memory[_DRIVEN, sector], memory[_LAST_RANGE, sector] = 0.0, ray[RANGE]
    return fresh / max(len(rays), 1)


@njit(cache=True)
def _independence(rays: Rays) -> float:
    """What each ray counts for on average, given how near it lies to the one before."""
    independent = 0.0
    for at in range(len(rays)):
        gap = (rays[at, BEARING] - rays[at - 1, BEARING]) % math.tau or math.tau
        independent += min(gap / RAY_WIDTH, RAY_MOST)
    return independent / max(len(rays), 1)
