"""The simulator's ray casting. It shares no code with the localiser, which it is there to test."""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.files.kernels import kernel


@kernel
def cast_rays(occupied: Mask, starts: Floats, angles: Floats, reach: float) -> Floats:
    """(angles,) the distance from each start to the first surface, or inf past `reach`. In pixels.

    A surface runs through the centres of its pixels, as in a map drawn from scans.
    """
    rows, columns = occupied.shape
    ranges = np.full(len(angles), np.inf)
    for beam in range(len(angles)):
        x, y = starts[beam, 0], starts[beam, 1]
        cos, sin = math.cos(angles[beam]), math.sin(angles[beam])
        per_column, per_row = 1 / max(abs(cos), 1e-12), 1 / max(abs(sin), 1e-12)
        column, row = math.floor(x), math.floor(y)
        next_column = (column + 1 - x if cos > 0 else x - column) * per_column
        next_row = (row + 1 - y if sin > 0 else y - row) * per_row
        while min(next_column, next_row) < reach:
            if next_column < next_row:
                entry, across = next_column, per_column
                column += 1 if cos > 0 else -1
                next_column += per_column
            else:
                entry, across = next_row, per_row
                row += 1 if sin > 0 else -1
                next_row += per_row
            if not (0 <= row < rows and 0 <= column < columns):
                break
            if occupied[row, column]:
                ranges[beam] = entry + min(across / 2, 2.0)  # a grazing ray may only clip a corner
                break
    return ranges
