"""People who walk about near the robot and block its view."""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.sim.terrain import Terrain

_RADIUS = 0.2  # metres
_SPEED = 0.8  # metres a second
_NEAREST, _FARTHEST = 0.6, 3.0  # metres from the robot
_TRIES = 50


class Crowd:
    """Discs that walk straight and turn at walls. One who strays is replaced by one nearby."""

    def __init__(self, count: int, random: np.random.Generator) -> None:
        self.positions = np.full((count, 2), np.nan)  # map frame; NaN while there is no room
        self._headings = random.uniform(-math.pi, math.pi, count)
        self._random = random

    def walk(self, terrain: Terrain, robot: Floats, seconds: float) -> None:
        """Move everyone on by `seconds`, around a robot at the point `robot`."""
        for person, position in enumerate(self.positions):
            ahead = position + _SPEED * seconds * _direction(self._headings[person])
            if not _may_stand(terrain, robot, position):
                position[:] = self._spot_near(terrain, robot)
            elif _may_stand(terrain, robot, ahead):
                position[:] = ahead
            else:
                self._headings[person] = self._random.uniform(-math.pi, math.pi)

    def ranges(self, starts: Floats, bearings: Floats) -> Floats:
        """(beams,) metres from `starts`, (beams, 2), to the first person, or inf."""
        dx, dy = self.positions.T[..., None] - starts.T[:, None]
        along = dx * np.cos(bearings) + dy * np.sin(bearings)
        depth_squared = _RADIUS**2 - (dx**2 + dy**2 - along**2)
        hit = (depth_squared > 0) & (along > 0)
        return np.min(along - np.sqrt(np.abs(depth_squared)), axis=0, initial=np.inf, where=hit)

    def _spot_near(self, terrain: Terrain, robot: Floats) -> Floats:
        for _ in range(_TRIES):
            distance, bearing = self._random.uniform((_NEAREST, 0), (_FARTHEST, math.tau))
            spot = robot + distance * _direction(bearing)
            in_view = terrain.ranges(robot[None], np.array([bearing]), distance) > distance
            if in_view and _may_stand(terrain, robot, spot):
                return spot
        return np.full(2, np.nan)


def _direction(heading: float) -> Floats:
    return np.array([math.cos(heading), math.sin(heading)])


def _may_stand(terrain: Terrain, robot: Floats, spot: Floats) -> bool:
    return _NEAREST <= math.dist(robot, spot) <= _FARTHEST and terrain.clearance(*spot) >= _RADIUS
