"""The kernel that counts, for each pixel of a map, the rays that end in it and that cross it."""

from __future__ import annotations

import math

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.view import RANGE, RETURNED, Rays, X, Y

TILE = 128  # pixels along a side
HITS, PASSES = range(2)
SHORT = 0.04  # metres before its end at which a ray stops counting as passing
FARTHEST = 10.0  # metres; the end of a longer ray is too uncertain


@kernel(fastmath=True)
def trace(rays: Rays, pose: Floats, resolution: float, tiles: Ints, touched: Mask) -> None:
    """Add the rays from `pose` to `tiles`, (rows, columns, 2, TILE, TILE), and mark those touched.

    A ray with no return counts for nothing: it may have met a dark wall.
    """
    cos, sin = math.cos(pose[2]) / resolution, math.sin(pose[2]) / resolution
    u, v = pose[0] / resolution, pose[1] / resolution
    for ray in rays:
        if not ray[RETURNED] or ray[RANGE] > FARTHEST:
            continue
        du, dv = cos * ray[X] - sin * ray[Y], sin * ray[X] + cos * ray[Y]
        pixels = max(abs(du), abs(dv), 1.0)
        passes = int(pixels * (1 - SHORT / max(ray[RANGE], SHORT)))
        for number in range(passes + 1):
            share = number / pixels if number < passes else 1.0
            row, column = math.floor(v + share * dv), math.floor(u + share * du)
            up, right = row // TILE, column // TILE
            if 0 <= up < tiles.shape[0] and 0 <= right < tiles.shape[1]:
                kind = PASSES if number < passes else HITS
                tiles[up, right, kind, row % TILE, column % TILE] += 1
                touched[up, right] = True
