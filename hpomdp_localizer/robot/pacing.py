"""Deciding which scans are filter steps, and how much new evidence each holds.

Evidence grows with what the robot sees anew, not with the scan rate: a scan from where the last
was taken repeats its errors, and counting both would make the filter sure and wrong.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from numba import njit

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.motion import Motion
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.view import BEARING, RANGE, Rays, View, thin

STEP_METRES = 0.35
STEP_RADIANS = 0.35
FRESH_METRES = 0.7  # of driving, after which a direction shows something new
RAY_WIDTH = 0.3  # radians of view that count as one independent ray
RAY_MOST = 0.9
STALE_WEIGHT = 0.2  # what a view counts for if none of it is new: enough to hold the heading
SECTORS = 80
CHANGED_METRES = 0.5
CHANGED_SHARE = 0.6  # of a view that must differ from the last to be a step without motion
WAIT_SCANS = 100  # a robot that goes on standing may have been taken on another ride
_STILL = 1e-3  # metres or radians


class Pacer:
    """Turns odometry poses and rays, at any rate, into steps."""

    def __init__(self, lifts: bool):
        self._lifts = lifts
        self.motion = Motion(Pose(), 0.0, 0.0)  # since the last step
        self.change = Pose()  # since the last call
        self._odometry: Pose | None = None
        self._yaw = 0.0
        self._standing = 0  # calls since the robot last moved
        self._due = True
        # For each sector of the odometry frame: metres driven since it was seen, and its range.
        self._memory = np.empty((2, SECTORS))
        self.refresh()

    def refresh(self) -> None:
        """Take the next evidence in full, as if nothing had been seen yet."""
        self._due = True
        self._memory[0], self._memory[1] = FRESH_METRES, np.nan

    def restart_odometry(self) -> None:
        """The next odometry pose says nothing of motion."""
        self._odometry = None

    def wait_again(self) -> None:
        """Start counting anew towards the next possible lift ride."""
        self._standing = min(self._standing, 2)

    def pace(
        self, odometry: Pose, rays: Rays, readings: Mapping[str, Floats] | None
    ) -> Step | None:
        """The step that this scan completes, if it does."""
        self._move(odometry)
        _, travelled, turned = self.motion
        stopped = self._lifts and self._standing == 1 and travelled > _STILL
        waited = self._lifts and self._standing % WAIT_SCANS == 2
        evident = bool(len(rays) or readings)
        due = travelled >= STEP_METRES or turned >= STEP_RADIANS or (self._due and evident)
        rays = thin(rays, SECTORS)
        changed = _changed_share(rays, self._yaw, self._memory)
        if not (due or stopped or changed >= CHANGED_SHARE):
            return Step(waited=True) if waited else None

        view = None
        if len(rays):
            fresh, independence = _remember(rays, self._yaw, travelled, self._memory)
            view = View(rays, independence * max(fresh, changed, STALE_WEIGHT))
        else:
            self._memory[0] += travelled
        motion = self.motion if travelled + turned > 0 else None
        self.motion, self._due = Motion(Pose(), 0.0, 0.0), self._due and not evident
        return Step(motion, view, readings or None, waited=waited)

    def _move(self, odometry: Pose) -> None:
        change = Pose() if self._odometry is None else self._odometry.to(odometry)
        self._odometry, self.change = odometry, change
        self._yaw += change.yaw
        metres, radians = math.hypot(change.x, change.y), abs(change.yaw)
        total, travelled, turned = self.motion
        total = total.compose(change)
        if metres + radians < _STILL:  # odometry that trembles has not gone far
            self._standing += 1
            travelled, turned = max(travelled, math.hypot(*total[:2])), max(turned, abs(total.yaw))
        else:
            self._standing = 0
            travelled, turned = travelled + metres, turned + radians
        self.motion = Motion(total, travelled, turned)


@njit(cache=True)
def _sector(bearing: float) -> int:
    return round(bearing / math.tau * SECTORS) % SECTORS


@njit(cache=True)
def _changed_share(rays: Rays, yaw: float, memory: Floats) -> float:
    """The share of rays whose range is not what was last seen in their direction."""
    changed = 0
    for ray in rays:
        changed += abs(ray[RANGE] - memory[1, _sector(yaw + ray[BEARING])]) > CHANGED_METRES
    return changed / max(len(rays), SECTORS / 4)


@njit(cache=True)
def _remember(rays: Rays, yaw: float, travelled: float, memory: Floats) -> tuple[float, float]:
    """Note a view. Returns the share of it that is new, and how independent its rays are."""
    memory[0] += travelled
    fresh = independent = 0.0
    for at in range(len(rays)):
        fresh += min(memory[0, _sector(yaw + rays[at, BEARING])] / FRESH_METRES, 1.0)
        gap = (rays[at, BEARING] - rays[at - 1, BEARING]) % math.tau or math.tau
        independent += min(gap / RAY_WIDTH, RAY_MOST)
    for ray in rays:
        sector = _sector(yaw + ray[BEARING])
        memory[0, sector], memory[1, sector] = 0.0, ray[RANGE]
    return fresh / len(rays), independent / len(rays)
