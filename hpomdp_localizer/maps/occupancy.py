"""An occupancy grid, as Nav2 understands it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hpomdp_localizer.arrays import Bytes, Floats, Mask
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose

UNKNOWN, FREE, OCCUPIED = -1, 0, 100
_FREE_UP_TO, _OCCUPIED_FROM = 25, 65  # how the graded values of `scale` and `raw` maps are read

MAX_PIXELS = 150_000_000  # a square of 600 m at 5 cm
RESOLUTIONS = (0.001, 2.0)  # the finest and the coarsest, in metres a pixel


def check_size(rows: int, columns: int) -> None:
    """Refuse a map with no pixels or too many."""
    if not 0 < rows * columns <= MAX_PIXELS:
        raise HpomdpError(f"the map has {columns} x {rows} pixels; it may have 1 to {MAX_PIXELS:,}")


@dataclass(frozen=True, eq=False)
class OccupancyMap:
    """Pixels laid out as in nav_msgs/OccupancyGrid: row 0 is at the bottom."""

    pixels: NDArray[np.int8]  # (rows, columns) percent occupied, or UNKNOWN
    resolution: float  # metres a pixel
    origin: Pose  # the lower-left corner of pixel (0, 0), in the map frame
    # (rows, columns) in 255ths, how likely each pixel stays as it is; see `history`. None: all do.
    permanence: Bytes | None = None

    def __post_init__(self) -> None:
        check_size(*self.pixels.shape)
        finest, coarsest = RESOLUTIONS
        if not finest <= self.resolution <= coarsest:
            raise HpomdpError(
                f"the resolution is {self.resolution:g}; it may be {finest:g} to {coarsest:g} m"
            )
        if not all(map(math.isfinite, self.origin)):
            raise HpomdpError("the map's origin is not finite")

    @property
    def free(self) -> Mask:
        """(rows, columns) where a robot or a beam may pass."""
        return (self.pixels >= FREE) & (self.pixels <= _FREE_UP_TO)

    @property
    def occupied(self) -> Mask:
        """(rows, columns) where a beam ends."""
        return self.pixels >= _OCCUPIED_FROM

    def to_pixels(self, points: Floats) -> Floats:
        """Points (..., 2) of the map frame as (column, row); the whole part is their pixel."""
        return self.origin.inverse().apply(points) / self.resolution

    def to_map(self, pixels: Floats) -> Floats:
        """The inverse of `to_pixels`. A pixel's centre is at (column + 0.5, row + 0.5)."""
        return self.origin.apply(pixels * self.resolution)

    def pixel_at(self, x: float, y: float) -> tuple[int, int] | None:
        """The (row, column) of a point of the map frame, or None if it is off the map."""
        offset = self.origin.to(Pose(x, y))
        row, column = offset.y / self.resolution, offset.x / self.resolution
        rows, columns = self.pixels.shape
        return (int(row), int(column)) if 0 <= row < rows and 0 <= column < columns else None
