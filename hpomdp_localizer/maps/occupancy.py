"""An occupancy grid, as Nav2 understands it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hpomdp_localizer.arrays import Mask
from hpomdp_localizer.geometry import Pose

UNKNOWN, FREE, OCCUPIED = -1, 0, 100
_FREE_UP_TO, _OCCUPIED_FROM = 25, 65  # how the graded values of `scale` and `raw` maps are read


@dataclass(frozen=True, eq=False)
class OccupancyMap:
    """Pixels laid out as in nav_msgs/OccupancyGrid: row 0 is at the bottom."""

    pixels: NDArray[np.int8]  # (rows, columns) percent occupied, or UNKNOWN
    resolution: float  # metres a pixel
    origin: Pose  # the lower-left corner of pixel (0, 0), in the map frame

    @property
    def free(self) -> Mask:
        """(rows, columns) where a robot or a beam may pass."""
        return (self.pixels >= FREE) & (self.pixels <= _FREE_UP_TO)

    @property
    def occupied(self) -> Mask:
        """(rows, columns) where a beam ends."""
        return self.pixels >= _OCCUPIED_FROM
