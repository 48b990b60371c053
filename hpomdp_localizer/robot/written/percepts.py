"""Observations for written models, derived from the scans of a lidar or a ring of range sensors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.grid.view import BEARING, RANGE
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.robot.scan import Scan

SIDES = {"front": 0.0, "left": math.pi / 2, "back": math.pi, "right": -math.pi / 2}
WALL, OPENING, UNSEEN = "w", "o", "?"
_SIDE_HALF_WIDTH = math.radians(23)  # takes in a sensor of any ring of eight


@dataclass(frozen=True)
class Sectors:
    """The median range in each of `count` equal sectors, anticlockwise from straight ahead."""

    count: int
    log: bool = False
    turned: bool = True  # to the model's nearest heading, or else as the robot faces

    def perceive(self, scans: Sequence[Scan], heading: float) -> Floats:
        """(count,) metres from the base or their logarithms; NaN where no beam falls."""
        bearings, ranges = _beams(scans, heading if self.turned else 0.0)
        sectors = np.rint(bearings * self.count / math.tau).astype(int) % self.count
        sizes = np.bincount(sectors, minlength=self.count)
        seen = sizes > 0
        medians = np.full(self.count, np.nan)
        ordered, middles = ranges[np.lexsort((ranges, sectors))], sizes.cumsum() - sizes // 2 - 1
        medians[seen] = ordered[middles[seen]]
        return np.log(np.maximum(medians, 0.01)) if self.log else medians


@dataclass(frozen=True)
class Walls:
    """Whether there is a wall or an opening on each of some sides."""

    within: float  # metres from the base
    sides: tuple[str, ...] = tuple(SIDES)
    symbols: Mapping[str, str] = field(default_factory=dict)  # a model's names for the letters

    def perceive(self, scans: Sequence[Scan], heading: float) -> str:
        """A letter a side, such as "owow" in a corridor; UNSEEN where no beam falls."""
        bearings, ranges = _beams(scans, heading)
        letters = "".join(self._side(np.cos(bearings - SIDES[side]), ranges) for side in self.sides)
        return self.symbols.get(letters, letters)

    def _side(self, cosines: Floats, ranges: Floats) -> str:
        facing = cosines >= math.cos(_SIDE_HALF_WIDTH)
        if not facing.any():
            return UNSEEN
        # A corridor's own walls come into view at the edges, so the middle beams count for more.
        weights = cosines[facing] - math.cos(_SIDE_HALF_WIDTH) + 1e-9
        near = (ranges * cosines)[facing] < self.within
        return WALL if np.average(near, weights=weights) > 0.5 else OPENING


def gaps(percept: Floats | str | None) -> int:
    """How many of a percept's sides or sectors no beam fell on."""
    if percept is None or isinstance(percept, str):
        return (percept or "").count(UNSEEN)
    return int(np.isnan(percept).sum())


def _beams(scans: Sequence[Scan], heading: float) -> tuple[Floats, Floats]:
    """Bearings and ranges, from the base, of where the usable beams end.

    `heading` is added to the bearings. A beam that meets nothing ends at the sensor's reach.
    """
    rays = rays_of(scans).astype(float)
    return rays[:, BEARING] + heading, rays[:, RANGE]
