"""From a mode of the belief to a metric pose, by fitting every scan to the map."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.geometry import Pose, wrap
from hpomdp_localizer.grid.compiling import Sight
from hpomdp_localizer.grid.matching import fit
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.modes import Mode
from hpomdp_localizer.grid.motion import Motion
from hpomdp_localizer.grid.view import Rays

INDEPENDENT_RAYS = 30  # what a scan's rays are worth to a fit, however many it has
ITERATIONS = 8
MAP_ERROR = (0.02, 0.02, 0.005)  # deviations in x, y and yaw that no fit can undercut
LEEWAY = (0.03, 0.03, 0.02)  # added to a mode's own, which is zero if it is a single leaf


class Track:
    """One mode, followed from scan to scan until the next filter step."""

    def __init__(self, model: GridModel, mode: Mode):
        self.mode = mode
        self._model = model
        self.floor = int(model.lattice.sites[mode.cell, 0])
        self._state = model.lattice.places[mode.cell]
        self._anchor = Pose(*mode.pose.tolist())
        self.pose: Pose | None = None  # the last fit, in the grid frame

    def follow(self, motion: Motion, change: Pose, rays: Rays) -> tuple[Pose, Floats, str]:
        """The pose and its covariance in the map frame, and its place.

        `motion` is the odometry since the mode's step, and `change` since the last call. The
        prior hangs on the mode, not on the last fit, so a robot that stands still cannot drift.
        """
        model = self._model
        floor = model.building.floors[self.floor]
        move = model.motion.expect(motion)
        prior = self._anchor.compose(Pose(*move[:3]))
        x, y, yaw = self.pose.compose(change) if self.pose else prior
        pose = np.array((x, y, prior.yaw + wrap(yaw - prior.yaw)))
        covariance = _refine(
            rays,
            model.range_noise[self._state],
            model.sight,
            self.floor,
            pose,
            np.array(prior),
            self.mode.covariance,
            self.mode.ridge,
            move.position_deviation,
            move.heading_deviation,
            float(floor.map.origin.yaw),
        )
        self.pose = Pose(*pose.tolist())
        row, column = (
            int(self.pose.y // floor.map.resolution),
            int(self.pose.x // floor.map.resolution),
        )
        rows, columns = floor.labels.shape
        label = floor.labels[row, column] if 0 <= row < rows and 0 <= column < columns else -1
        place = (
            f"{floor.name}/{floor.places[label]}"
            if label >= 0
            else model.hierarchy.paths[self._state]
        )
        return floor.map.origin.compose(self.pose), covariance, place


@njit(cache=True, fastmath=True)
def _inverse(matrix: Floats) -> Floats:
    """Of a symmetric 3 x 3 matrix, by cofactors: LAPACK takes longer to load than a map does."""
    inverse = np.empty((3, 3))
    for row, column in np.ndindex(3, 3):
        up, down, left, right = (row + 1) % 3, (row + 2) % 3, (column + 1) % 3, (column + 2) % 3
        inverse[row, column] = (
            matrix[up, left] * matrix[down, right] - matrix[up, right] * matrix[down, left]
        )
    determinant = (
        matrix[0, 0] * inverse[0, 0] + matrix[0, 1] * inverse[0, 1] + matrix[0, 2] * inverse[0, 2]
    )
    for row, column in np.ndindex(3, 3):
        inverse[row, column] /= determinant
    return inverse


@njit(cache=True, fastmath=True)
def _refine(
    rays: Rays,
    noise: float,
    sight: Sight,
    floor: int,
    pose: Floats,
    prior: Floats,
    covariance: Floats,
    ridge: Floats,
    position_deviation: float,
    heading_deviation: float,
    map_yaw: float,
) -> Floats:
    """Fit `pose` in place, and return its covariance turned into the map frame."""
    spread, information = covariance.copy(), np.empty((3, 3))
    for axis, deviation in enumerate((position_deviation, position_deviation, heading_deviation)):
        spread[axis, axis] += deviation**2 + LEEWAY[axis] ** 2
    known = _inverse(spread)
    weight = min(INDEPENDENT_RAYS / max(len(rays), 1), 1.0)
    fit(rays, weight, noise, sight, floor, pose, prior, known, ITERATIONS, information)
    spread = _inverse(known + information) + ridge
    for axis in range(3):
        spread[axis, axis] += MAP_ERROR[axis] ** 2
    cos, sin = math.cos(map_yaw), math.sin(map_yaw)
    for at in range(3):
        x, y = spread[0, at], spread[1, at]
        spread[0, at], spread[1, at] = cos * x - sin * y, sin * x + cos * y
    for at in range(3):
        x, y = spread[at, 0], spread[at, 1]
        spread[at, 0], spread[at, 1] = cos * x - sin * y, sin * x + cos * y
    return spread
