"""Range readings as the filter takes them: rays from the robot's centre."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from hpomdp_localizer.arrays import Floats

# The columns of a view's rays. A ray with no return has its sensor's reach for a range.
X, Y, RANGE, BEARING, RETURNED = range(5)

Rays = Floats  # (rays, 5) float32, in the robot's frame
NO_RAYS: Rays = np.empty((0, 5), np.float32)


class View(NamedTuple):
    """The rays of one filter step."""

    rays: Rays  # at most one a sector, in order of bearing
    weight: float  # what each counts for: neighbours and earlier views are not independent of it

    @property
    def returns(self) -> float:
        """How many independent rays those that returned are worth."""
        return self.weight * int(np.count_nonzero(self.rays[:, RETURNED]))


@njit(cache=True)
def cast(
    ranges: Floats,
    first_angle: float,
    angle_increment: float,
    range_min: float,
    range_max: float,
    x: float,
    y: float,
) -> Rays:
    """The usable beams of a sensor at (x, y) in the robot's frame, read as REP 117 says."""
    rays = np.empty((len(ranges), 5), np.float32)
    count = 0
    for beam in range(len(ranges)):
        if not (ranges[beam] >= range_min and ranges[beam] > 0):
            continue
        angle, length = first_angle + beam * angle_increment, min(ranges[beam], range_max)
        end_x, end_y = x + length * math.cos(angle), y + length * math.sin(angle)
        if x != 0 or y != 0:
            angle, length = math.atan2(end_y, end_x), math.sqrt(end_x**2 + end_y**2)
        rays[count, X], rays[count, Y], rays[count, RANGE] = end_x, end_y, length
        rays[count, BEARING] = angle - math.tau * math.floor(angle / math.tau + 0.5)
        rays[count, RETURNED] = ranges[beam] < range_max
        count += 1
    return rays[:count]


@njit(cache=True)
def thin(rays: Rays, sectors: int) -> Rays:
    """The ray nearest the middle of each of `sectors`, preferring those that returned."""
    chosen, off_middle = np.full(sectors, -1), np.full(sectors, 2.0)
    for ray in range(len(rays)):
        position = (rays[ray, BEARING] / math.tau + 0.5) * sectors + 0.001  # breaks ties
        sector, off = round(position) % sectors, abs(position - round(position))
        off += 1 - rays[ray, RETURNED]
        if off < off_middle[sector]:
            chosen[sector], off_middle[sector] = ray, off
    kept = np.empty((sectors, 5), np.float32)
    count = 0
    for ray in chosen:
        if ray >= 0:
            for column in range(5):
                kept[count, column] = rays[ray, column]
            count += 1
    return kept[:count]
