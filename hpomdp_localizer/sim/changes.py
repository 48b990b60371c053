"""How a real building differs from its map: things gone, things new, mirrors and a wrong scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.occupancy import FREE, OCCUPIED, OccupancyMap
from hpomdp_localizer.sim.terrain import Terrain

_MOVABLE = 3.0  # metres: the longest side of a free-standing thing that may be taken away
_NEW_SIDE = 0.8  # metres, of a new box
_LANE = 0.45  # metres that stay free to either side of the middle of each passage
_GLASS = 0.1  # metres by which a mirror may lie within its wall


class Mirror(NamedTuple):
    """A stretch of wall that reflects beams, from one point of the map frame to another."""

    start: tuple[float, float]
    end: tuple[float, float]
    floor: int = 0


def refurnished(occupancy: OccupancyMap, share: float, seed: int = 0) -> OccupancyMap:
    """The same floor on another day. No passage is blocked.

    Each free-standing thing is gone with the probability `share`, and new boxes stand before about
    that share of the walls.
    """
    if not 0 <= share <= 1:
        raise HpomdpError(f"the share of a floor that changes is 0 to 1, not {share}")
    random, pixels = np.random.default_rng(seed), occupancy.pixels.copy()
    things, _ = ndimage.label(~occupancy.free, np.ones((3, 3)))
    for number, box in enumerate(ndimage.find_objects(things), 1):
        if max(things[box].shape) * occupancy.resolution <= _MOVABLE and random.random() < share:
            pixels[box][things[box] == number] = FREE

    # The map is a grid of squares, of which some of those that hold a wall are filled.
    cleared, side = replace(occupancy, pixels=pixels), math.ceil(_NEW_SIDE / occupancy.resolution)
    rows, columns = np.mgrid[: len(pixels), : pixels.shape[1]] // side
    walled = np.zeros((rows.max() + 1, columns.max() + 1), bool)
    walled[rows[cleared.occupied], columns[cleared.occupied]] = True
    filled = walled & (random.random(walled.shape) < share)
    pixels[filled[rows, columns] & cleared.free & ~_lanes(cleared)] = OCCUPIED
    return cleared


def stretched(occupancy: OccupancyMap, scale: float) -> OccupancyMap:
    """The same floor with every length, from the origin of the map frame, times `scale`."""
    x, y, yaw = occupancy.origin
    return OccupancyMap(
        occupancy.pixels, scale * occupancy.resolution, Pose(scale * x, scale * y, yaw)
    )


def reflected(
    terrain: Terrain, mirrors: Sequence[Mirror], starts: Floats, bearings: Floats, reach: float
) -> Floats:
    """As `Terrain.ranges`, but a beam that meets a mirror goes on from it, once."""
    direct = terrain.ranges(starts, bearings, reach)
    ranges = direct.copy()
    for mirror in mirrors:  # points are complex numbers, in a frame in which it runs from 0 to 1
        corner, span = complex(*mirror.start), complex(*mirror.end) - complex(*mirror.start)
        points, beams = (starts @ (1, 1j) - corner) / span, np.exp(1j * bearings) / span
        slopes = np.where(beams.imag * points.imag < 0, beams.imag, np.nan)
        metres, within_wall = -points.imag / slopes, _GLASS / abs(span) / np.abs(slopes)
        hits = points + metres * beams
        met = (np.abs(hits.real - 0.5) <= 0.5) & (np.abs(metres - direct) < within_wall)
        clear = corner + span * (hits + within_wall * beams.conj())[met]
        turned = 2 * np.angle(span) - bearings[met]
        onward = terrain.ranges(np.column_stack([clear.real, clear.imag]), turned, reach)
        ranges[met] = (metres + within_wall)[met] + onward
    return ranges


def _lanes(occupancy: OccupancyMap) -> Mask:
    """The pixels near the skeleton of the space in which a robot can drive."""
    from skimage.morphology import skeletonize

    clearance = ndimage.distance_transform_edt(occupancy.free) * occupancy.resolution
    middle = skeletonize(clearance > _LANE / 2)
    return ndimage.distance_transform_edt(~middle) * occupancy.resolution < _LANE
