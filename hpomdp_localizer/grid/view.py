"""Range readings as the filter takes them: rays from the robot's centre."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.files.kernels import kernel

# The columns of a view's rays. A ray with no return has its sensor's reach for a range. The normal
# is that of the surface on which the ray ends, or zero where its neighbours show none.
X, Y, RANGE, BEARING, RETURNED, NORMAL_X, NORMAL_Y = range(7)
COLUMNS = 7

Rays = Floats  # (rays, COLUMNS) float32, in the robot's frame
NO_RAYS: Rays = np.empty((0, COLUMNS), np.float32)

AT_LIMIT = 0.1  # metres from `range_max` within which a range is a noisy way to say "no return"
BLUR = 0.015  # radians to either side over which the ranges of a dense sensor are averaged
CHORD = 0.15  # metres to either side of a return, at least, over which its normal is taken
STRAIGHT = 0.04  # metres by which a return may lie off that chord
WIDEST_CHORD = 0.35  # radians to either side


class View(NamedTuple):
    """The rays of one filter step."""

    rays: Rays  # at most one a sector, in order of bearing
    weight: float  # what each counts for: neighbours and earlier views are not independent of it

    @property
    def worth(self) -> float:
        """The number of independent rays that it amounts to."""
        return self.weight * len(self.rays)


def scaled(rays: Rays, scale: float) -> Rays:
    """Rays that are `scale` times as long."""
    if scale == 1:
        return rays
    longer = rays.copy()
    longer[:, [X, Y, RANGE]] *= scale
    return longer


@kernel(fastmath={"contract", "afn", "arcp"})
def cast(
    ranges: Floats,
    first_angle: float,
    angle_increment: float,
    range_min: float,
    range_max: float,
    mount: tuple[float, float],
    first_shift: tuple[float, float, float],
    last_shift: tuple[float, float, float],
) -> Rays:
    """The usable beams of a sensor at `mount` in the robot's frame, read as REP 117 says.

    The shifts are the robot's x, y and yaw when the first and the last beam were measured. Beams
    in between are moved in proportion, which de-skews the scan.
    """
    rays = np.zeros((len(ranges), COLUMNS), np.float32)
    margin, count = min(AT_LIMIT, range_max / 50), 0
    neighbours = min(int(BLUR / abs(angle_increment)), 8) if angle_increment else 0
    for beam in range(len(ranges)):
        length = ranges[beam]
        if not (length >= range_min and length > 0) or range_max + 2 * AT_LIMIT < length < math.inf:
            continue
        returned = length < range_max - margin
        length = _denoised(ranges, beam, neighbours) if returned else range_max
        share = beam / max(len(ranges) - 1, 1)
        turn = first_shift[2] + share * (last_shift[2] - first_shift[2])
        x = first_shift[0] + share * (last_shift[0] - first_shift[0]) + mount[0] - turn * mount[1]
        y = first_shift[1] + share * (last_shift[1] - first_shift[1]) + mount[1] + turn * mount[0]
        angle = first_angle + beam * angle_increment + turn
        end_x, end_y = x + length * math.cos(angle), y + length * math.sin(angle)
        if x != 0 or y != 0:
            angle, length = math.atan2(end_y, end_x), math.sqrt(end_x**2 + end_y**2)
        rays[count, X], rays[count, Y], rays[count, RANGE] = end_x, end_y, length
        rays[count, BEARING] = angle - math.tau * math.floor(angle / math.tau + 0.5)
        rays[count, RETURNED] = returned
        count += 1
    _add_normals(rays[:count], abs(angle_increment))
    return rays[:count]


@kernel(inline="always")
def _denoised(ranges: Floats, beam: int, neighbours: int) -> float:
    """A range, averaged with each pair of beams to either side that lies on the same surface."""
    total, count = ranges[beam], 1
    for off in range(1, min(neighbours, beam, len(ranges) - 1 - beam) + 1):
        before, after = ranges[beam - off], ranges[beam + off]
        if abs(before - ranges[beam]) + abs(after - ranges[beam]) < 0.08 * ranges[beam]:
            total, count = total + before + after, count + 2
    return total / count


@kernel(fastmath=True, error_model="numpy")
def _add_normals(rays: Rays, angle_increment: float) -> None:
    """Give a normal to each return that lies in line with one to either side, or two to one side.

    The last return from a wall would otherwise be a point, which moves along with the robot.
    """
    if not 0 < angle_increment < WIDEST_CHORD / 2:
        return
    for ray in range(len(rays)):
        stride = int(min(CHORD / rays[ray, RANGE], WIDEST_CHORD) / angle_increment) + 1
        for middle in (ray, ray - stride, ray + stride):
            before, after = middle - stride, middle + stride
            if before < 0 or after >= len(rays):
                continue
            if rays[before, RETURNED] * rays[middle, RETURNED] * rays[after, RETURNED] == 0:
                continue
            x, y = rays[after, X] - rays[before, X], rays[after, Y] - rays[before, Y]
            aside = (rays[middle, X] - rays[before, X]) * y
            aside -= (rays[middle, Y] - rays[before, Y]) * x
            length = math.sqrt(x * x + y * y)
            if abs(aside) < STRAIGHT * min(length, length * length / (2 * CHORD)):
                rays[ray, NORMAL_X], rays[ray, NORMAL_Y] = y / length, -x / length
                break


@kernel(fastmath=True)
def thin(rays: Rays, sectors: int) -> Rays:
    """The ray nearest the middle of each of `sectors`, preferring those that returned."""
    chosen, off_middle = np.full(sectors, -1), np.full(sectors, 2.0)
    for ray in range(len(rays)):
        position = (rays[ray, BEARING] / math.tau + 0.5) * sectors + 0.001  # breaks ties
        sector = int(position + 0.5)
        off = abs(position - sector) + 1 - rays[ray, RETURNED]
        sector = sector if sector < sectors else 0
        if off < off_middle[sector]:
            chosen[sector], off_middle[sector] = ray, off
    kept = np.empty((sectors, COLUMNS), np.float32)
    count = 0
    for ray in chosen:
        if ray >= 0:
            for column in range(COLUMNS):
                kept[count, column] = rays[ray, column]
            count += 1
    return kept[:count]


@kernel(fastmath=True, inline="always")
def beyond(metres: float, radius: float) -> float:
    """A smooth step from 0 to 1, which is a half at `radius`.

    It serves as the probability that a return is part of the building. Near ones are often the
    robot's own body, its load or its company, which go wherever it goes.
    """
    ratio = (metres * metres / (radius * radius)) ** 2
    return ratio / (1 + ratio)
