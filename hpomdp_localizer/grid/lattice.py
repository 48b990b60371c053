"""The leaves of a grid model: square cells, each with a ring of headings.

Leaf `cell * HEADINGS + heading` is the robot near that cell's centre, facing
`heading * HEADING_STEP`. Positions and angles in this package are in a floor's *grid frame*,
which is its map's `origin`: the lattice is square to the pixels however the map is turned.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel

CELL_SIZE = 0.25  # metres
HEADINGS = 128
HEADING_STEP = math.tau / HEADINGS

# A leaf is a Gaussian window on the poses around it, of this deviation in cells and headings.
# Such windows add up to a constant, so evidence does not depend on where the lattice happens to
# lie, and two corridors that look the same stay equally likely.
WINDOW = 0.5
LEAF_COVARIANCE = np.diag(np.square([CELL_SIZE, CELL_SIZE, HEADING_STEP])) * WINDOW**2


class Lattice(NamedTuple):
    """The cells that a robot can be in, on all floors."""

    cell_at: Ints  # (floors, rows, columns) the cell at each site, or -1
    sites: Ints  # (cells, 3) the floor, row and column of each cell
    places: Ints  # (cells,) the state of the hierarchy that holds each cell

    def centres(self, cells: Ints) -> Floats:
        """(cells, 2) x and y in the grid frame."""
        return (self.sites[cells, :0:-1] + 0.5) * CELL_SIZE

    def near(self, floor: int, x: float, y: float, radius: float) -> Ints:
        """The cells of a floor whose centres lie within `radius` of a point."""
        rows, columns = (
            slice(*(max(0, math.floor(end / CELL_SIZE)) for end in (at - radius, at + radius + 1)))
            for at in (y, x)
        )
        square = self.cell_at[floor, rows, columns]
        cells = square[square >= 0]
        return cells[np.hypot(*(self.centres(cells) - (x, y)).T) <= radius]

    def at(self, floor: int, points: Floats) -> Ints:
        """The cell that holds each of `points`, (n, 2), or -1."""
        sites = np.floor(points[:, ::-1] / CELL_SIZE).astype(int)
        inside = ((sites >= 0) & (sites < self.cell_at.shape[1:])).all(axis=1)
        rows, columns = (sites * inside[:, None]).T
        return np.where(inside, self.cell_at[floor, rows, columns], -1)


@kernel(inline="always")
def cell_under(cell_at: Ints, floor: int, x: float, y: float) -> int:
    """As `Lattice.at`, for one point within a kernel."""
    row, column = math.floor(y / CELL_SIZE), math.floor(x / CELL_SIZE)
    inside = 0 <= row < cell_at.shape[1] and 0 <= column < cell_at.shape[2]
    return cell_at[floor, row, column] if inside else -1
