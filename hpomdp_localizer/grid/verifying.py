"""Sorting the rays of a view by how they agree with the map, as evidence for `robot.integrity`."""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.compiling import RangeLookup
from hpomdp_localizer.grid.lattice import Lattice
from hpomdp_localizer.grid.least_squares import Triple, weakest_direction
from hpomdp_localizer.grid.likelihood_field import (
    MISS,
    SHARPNESS,
    UNKNOWN,
    WEIGHT,
    normal_equations,
)
from hpomdp_localizer.grid.matching import PAST, compare
from hpomdp_localizer.grid.survey import FARTHEST
from hpomdp_localizer.grid.view import NORMAL_X, NORMAL_Y, RANGE, RETURNED, Rays, beyond

HIT, CLOSE = 1.2, 3.5  # times the range noise: the deviations of the two bells that sort misses
NEARBY = 2.5  # metres within which people and furniture often cut a ray short
STRETCH = 0.025  # of a ray's length, by which the second widens: a map's scale may be that far out
LEAST_NOISE = 0.05  # metres: a learned noise may be less, but look-alikes fit no better for that

KINDS = (
    "near hit",  # it ends on a surface, within NEARBY
    "far hit",
    "close",  # it ends beside one
    "hit behind",  # it passes one surface and ends on another
    "through",  # it passes one and ends in free space
    "outside",  # it passes one and ends in unknown space
    "near short",  # it ends in free space, within NEARBY
    "far short",
    "unknown",  # it ends in unknown space, with nothing in its way
    "open",  # it finds nothing, and the map has nothing within its reach
    "missing",  # it finds nothing where the map has a surface nearby; lidars miss far ones
    # The last two are hits that are counted again, since they are less likely to come by chance.
    "pinning",  # those that hold the position where it is held least
    "detail",  # those on no straight surface, such as a corner or a post
)
(_NEAR_HIT, _FAR_HIT, _CLOSE, _BEHIND, _THROUGH, _OUTSIDE) = range(6)
(_NEAR_SHORT, _FAR_SHORT, _UNKNOWN, _OPEN, _MISSING, _PINNING, _DETAIL) = range(6, 13)
MISFITS = [_CLOSE, _BEHIND, _THROUGH, _OUTSIDE, _FAR_SHORT]  # those that people do not explain


@kernel(fastmath=True)
def agreement(
    rays: Rays,
    weight: float,
    noise: float,
    lattice: Lattice,
    lookup: RangeLookup,
    floor: int,
    pose: Triple,
) -> Floats:
    """How many independent rays there are of each of KINDS. A ray may be partly of several."""
    probe, overshoots = compare(rays, lattice, lookup, floor, pose)
    noise, counts = max(noise, LEAST_NOISE), np.zeros(len(KINDS))
    for ray in range(len(rays)):
        passed, length = overshoots[ray] > PAST, rays[ray, RANGE]
        if not rays[ray, RETURNED]:
            expected = min(length, FARTHEST) - overshoots[ray]
            counts[_MISSING] += weight * passed * (1 - beyond(expected, 2 * NEARBY))
            counts[_OPEN] += weight * (not passed)
            continue
        squared, whole, far = (
            probe[MISS, ray] ** 2,
            weight * probe[WEIGHT, ray],
            beyond(length, NEARBY),
        )
        hit = whole * math.exp(-0.5 * probe[SHARPNESS, ray] * squared / (HIT * noise) ** 2)
        beside = whole * math.exp(-0.5 * squared / ((CLOSE * noise) ** 2 + (STRETCH * length) ** 2))
        beside = max(beside, hit)
        counts[_CLOSE] += beside - hit
        if passed:
            counts[_BEHIND] += hit
            # It stands for the wall that it passes, which is nearer than its end.
            nearer = max(1 - overshoots[ray] / min(length, FARTHEST), 0.0)
            counts[_OUTSIDE if probe[UNKNOWN, ray] else _THROUGH] += (whole - beside) * nearer
            continue
        counts[_NEAR_HIT] += hit * (1 - far)
        counts[_FAR_HIT] += hit * far
        counts[_DETAIL] += hit * (rays[ray, NORMAL_X] == 0 and rays[ray, NORMAL_Y] == 0)
        if probe[UNKNOWN, ray]:
            counts[_UNKNOWN] += whole - beside
        else:
            counts[_NEAR_SHORT] += (whole - beside) * (1 - far)
            counts[_FAR_SHORT] += (whole - beside) * far
    # Where no surface shows as straight, as to a ring of sonars, nothing is known to be detail.
    counts[_DETAIL] *= 1 - counts[_DETAIL] / max(counts[_NEAR_HIT] + counts[_FAR_HIT], 1e-9)
    equations, _ = normal_equations(probe, 2 * noise, weight)
    counts[_PINNING] = weakest_direction(equations[0], equations[1], equations[3])[2]
    return counts
