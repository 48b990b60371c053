"""Maps whose origin has a yaw, which Nav2's costmaps and AMCL ignore.

There are two ways to agree with them: to hand them the map resampled, or to ignore the yaw too.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from hpomdp_localizer.geometry import Pose, wrap
from hpomdp_localizer.maps.occupancy import UNKNOWN, OccupancyMap, check_size

_NO_YAW = 1e-6  # radians: a millimetre at a kilometre
_ROWS_AT_ONCE = 64  # keeps the coordinates in the processor's cache


def is_turned(occupancy: OccupancyMap) -> bool:
    """Whether the map's origin has a yaw."""
    return abs(wrap(occupancy.origin.yaw)) > _NO_YAW


def squared(occupancy: OccupancyMap) -> OccupancyMap:
    """The same walls in the same places of the map frame, on pixels that are square to it."""
    if not is_turned(occupancy):
        return occupancy
    height, width = occupancy.pixels.shape
    corners = occupancy.to_map(np.array([(0, 0), (width, 0), (0, height), (width, height)], float))
    extent = np.ptp(corners, axis=0) / occupancy.resolution
    columns, rows = (math.ceil(round(pixels, 3)) for pixels in extent)
    check_size(rows, columns)
    pixels = np.empty((rows, columns), np.int8)
    square = OccupancyMap(pixels, occupancy.resolution, Pose(*corners.min(axis=0).tolist()))

    bordered = np.pad(occupancy.pixels, 1, constant_values=UNKNOWN)
    for first in range(0, rows, _ROWS_AT_ONCE):
        band = pixels[first : first + _ROWS_AT_ONCE]
        centres = np.stack(np.meshgrid(np.arange(columns), first + np.arange(len(band))), -1) + 0.5
        source = (occupancy.to_pixels(square.to_map(centres)) + 1).astype(np.int32)
        band[:] = bordered[source[..., 1].clip(0, height + 1), source[..., 0].clip(0, width + 1)]

    # Sampling misses some pixels, and so would lose a table's leg or open a thin wall.
    wall_rows, wall_columns = np.nonzero(occupancy.occupied)
    target = square.to_pixels(occupancy.to_map(np.column_stack([wall_columns, wall_rows]) + 0.5))
    column, row = target.astype(np.int32).T
    pixels[row, column] = occupancy.pixels[wall_rows, wall_columns]
    return square


def without_yaw(occupancy: OccupancyMap) -> OccupancyMap:
    """The same pixels, laid as Nav2 lays them: from the origin, along the map frame's axes."""
    return replace(occupancy, origin=occupancy.origin._replace(yaw=0.0))


def pose_without_yaw(pose: Pose, occupancy: OccupancyMap) -> Pose:
    """Where `pose` comes to lie when the map under it is laid `without_yaw`."""
    return without_yaw(occupancy).origin.compose(occupancy.origin.to(pose))
