"""From a mode of the belief to a metric pose, by fitting every scan to the map."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose, wrap
from hpomdp_localizer.grid.matching import compare, fit
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.modes import Mode
from hpomdp_localizer.grid.motion import Motion
from hpomdp_localizer.grid.verifying import fit_log_odds
from hpomdp_localizer.grid.view import Rays, View

FIT_RAYS = 200  # what a scan's rays are worth to a fit at most, however many it has
ITERATIONS = 12
SAME_POSE = 0.25  # metres
JUMP_METRES, JUMP_RADIANS = 1.0, 0.6  # a new mode this far from the last track is another guess
# A wrong pose goes on fitting by sliding along walls, against the odometry.
SLIDE, MOST_SURPRISE = 0.2, 5.0  # metres, and nats
MAP_ERROR = (0.02, 0.02, 0.005)  # deviations in x, y and yaw that no fit can undercut
LEEWAY = (0.03, 0.03, 0.02)  # added to a mode's own, which are zero if it is a single leaf


class Track:
    """One mode, followed from scan to scan until the next filter step."""

    def __init__(self, model: GridModel, mode: Mode, previous: Track | None = None):
        self.mode = mode
        self.floor = int(model.lattice.sites[mode.cell, 0])
        self.pose: Pose | None = None  # the last fit, in the grid frame
        self.jumped = previous is not None and previous.pose is not None  # until shown otherwise
        self._surprise = 0.0  # nats by which it has slid from where odometry took the last track
        self._model = model
        self._state = model.lattice.places[mode.cell]
        self._anchor = Pose(*mode.pose.tolist())
        self._handed_over = previous.pose if previous and previous.floor == self.floor else None

    def follow(self, motion: Motion, change: Pose, rays: Rays) -> tuple[Pose, Floats, str]:
        """The pose and its covariance in the map frame, and its place.

        `motion` is the odometry since the mode's step, and `change` since the last call. The
        prior hangs on the mode, not on the last fit, so a robot that stands still cannot drift.
        """
        model = self._model
        move = model.motion.expect(motion)
        since_step = Pose(move.x, move.y, move.yaw)
        deviations = move.position_deviation, move.heading_deviation
        since_call = Pose(*model.motion.expect(Motion(change, 0.0, 0.0))[:3])
        if self.pose is None and self._handed_over is not None:
            self._take_over(self._anchor.compose(since_step), self._handed_over.compose(since_call))
        prior = self._anchor.compose(since_step)
        known = _prior_information(self.mode.covariance, *deviations)
        x, y, yaw = self.pose.compose(since_call) if self.pose else prior
        pose, seen = np.array((x, y, prior.yaw + wrap(yaw - prior.yaw))), np.empty((3, 3))
        weight, noise = min(FIT_RAYS / (len(rays) or 1), 1.0), model.range_noise[self._state]
        centre, sight = np.array(prior), model.sight
        fit(rays, weight, noise, sight, self.floor, pose, centre, known, ITERATIONS, seen)
        self.pose = Pose(*pose.tolist())

        floor = model.building.floors[self.floor]
        origin = floor.map.origin
        in_map = origin.compose(self.pose)
        place = floor.place_at(in_map.x, in_map.y)
        return (
            in_map,
            _covariance(known + seen, self.mode.ridge, float(origin.yaw)),
            f"{floor.name}/{place}" if place else model.hierarchy.paths[self._state],
        )

    def fit_log_odds(self, view: View, trusted: bool) -> float:
        """What `view` says of whether the last fit is the robot's true pose."""
        assert self.pose is not None
        pose, rays = np.array(self.pose), view.rays
        misses, overshoots = np.empty((2, len(rays)))
        compare(rays, self._model.sight, self.floor, self.mode.cell, pose, misses, overshoots)
        noise = self._model.range_noise[self._state]
        return view.weight * fit_log_odds(rays, misses, overshoots, noise, trusted) - self._surprise

    def _take_over(self, own: Pose, inherited: Pose) -> None:
        """Meet the previous track halfway, if it agrees: along a corridor it is the finer."""
        east, north = inherited.x - own.x, inherited.y - own.y
        apart = math.hypot(east, north)
        self.jumped = apart > JUMP_METRES or abs(wrap(inherited.yaw - own.yaw)) > JUMP_RADIANS
        self._surprise = 0.0 if self.jumped else min(0.5 * (apart / SLIDE) ** 2, MOST_SURPRISE)
        if apart < SAME_POSE:
            x, y, yaw = self._anchor
            self._anchor = Pose(x + east / 2, y + north / 2, yaw)


@njit(cache=True, fastmath=True)
def _inverse(matrix: Floats) -> Floats:
    """Of a symmetric 3 x 3 matrix, by cofactors: a call to LAPACK would cost as much as the fit."""
    inverse = np.empty((3, 3))
    for row, column in np.ndindex(3, 3):
        up, down = matrix[(row + 1) % 3], matrix[(row + 2) % 3]
        left, right = (column + 1) % 3, (column + 2) % 3
        inverse[row, column] = up[left] * down[right] - up[right] * down[left]
    determinant = 0.0
    for column in range(3):
        determinant += matrix[0, column] * inverse[0, column]
    for row, column in np.ndindex(3, 3):
        inverse[row, column] /= determinant
    return inverse


@njit(cache=True, fastmath=True)
def _prior_information(covariance: Floats, position: float, heading: float) -> Floats:
    """The inverse of a mode's covariance, once odometry has added these deviations."""
    spread = covariance.copy()
    for axis, deviation in enumerate((position, position, heading)):
        spread[axis, axis] += deviation**2 + LEEWAY[axis] ** 2
    return _inverse(spread)


@njit(cache=True, fastmath=True)
def _covariance(information: Floats, ridge: Floats, map_yaw: float) -> Floats:
    """A fit's covariance, widened by its mode's ridge and turned into the map frame."""
    spread = _inverse(information)
    for row, column in np.ndindex(3, 3):
        spread[row, column] += ridge[row, column] + (row == column) * MAP_ERROR[row] ** 2
    cos, sin = math.cos(map_yaw), math.sin(map_yaw)
    for at in range(3):
        x, y = spread[0, at], spread[1, at]
        spread[0, at], spread[1, at] = cos * x - sin * y, sin * x + cos * y
    for at in range(3):
        x, y = spread[at, 0], spread[at, 1]
        spread[at, 0], spread[at, 1] = cos * x - sin * y, sin * x + cos * y
    return spread
