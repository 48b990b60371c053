"""A floor plan made of boxes, from which both a map and a Gazebo model are drawn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.occupancy import FREE, OCCUPIED, UNKNOWN, OccupancyMap

_WALL_THICKNESS, _WALL_HEIGHT, _DOOR_WIDTH = 0.1, 2.4, 1.0  # metres
_MARGIN = 0.5  # metres of unknown around the map


class Box(NamedTuple):
    """Something solid that stands on the floor, square to the map frame. In metres."""

    left: float
    bottom: float
    right: float
    top: float
    height: float = 0.8


def wall(x0: float, y0: float, x1: float, y1: float, *doors: float) -> list[Box]:
    """A wall that runs east or north, with a door centred at each given x or y along it."""
    runs_east, half = y0 == y1, _WALL_THICKNESS / 2
    first, last = (x0, x1) if runs_east else (y0, y1)
    starts = [first - half, *(door + _DOOR_WIDTH / 2 for door in doors)]
    ends = [*(door - _DOOR_WIDTH / 2 for door in doors), last + half]
    return [
        Box(start, y0 - half, end, y0 + half, _WALL_HEIGHT)
        if runs_east
        else Box(x0 - half, start, x0 + half, end, _WALL_HEIGHT)
        for start, end in zip(starts, ends, strict=True)
    ]


def enclosure(width: float, depth: float) -> list[Box]:
    """Four walls around the rectangle from the origin to (width, depth)."""
    sides = (0, 0, width, 0), (0, depth, width, depth), (0, 0, 0, depth), (width, 0, width, depth)
    return [box for side in sides for box in wall(*side)]


def table(left: float, bottom: float, right: float, top: float) -> list[Box]:
    """What a low lidar sees of a table: its four legs."""
    return [
        Box(x - 0.05, y - 0.05, x + 0.05, y + 0.05) for x in (left, right) for y in (bottom, top)
    ]


@dataclass(frozen=True)
class Plan:
    """Walls and furniture. The floor is the rectangle that holds them all."""

    boxes: tuple[Box, ...]

    def draw(self, resolution: float = 0.05) -> OccupancyMap:
        """The map that a perfect survey would give: surfaces occupied, and unknown behind them."""
        corners = np.array(self.boxes)[:, :4].reshape(-1, 2, 2)
        origin = corners.min(axis=(0, 1)) - _MARGIN - resolution / 2  # surfaces cross pixel centres
        spans = ((corners - origin) / resolution).astype(int)
        low, high = spans.min(axis=(0, 1)), spans.max(axis=(0, 1))
        pixels = np.full((high + low + 1)[::-1], UNKNOWN, np.int8)
        pixels[low[1] : high[1], low[0] : high[0]] = FREE
        for (left, bottom), (right, top) in spans:
            pixels[bottom : top + 1, left : right + 1] = OCCUPIED
        for (left, bottom), (right, top) in spans:
            pixels[bottom + 2 : max(top - 1, 0), left + 2 : max(right - 1, 0)] = UNKNOWN
        return OccupancyMap(pixels, resolution, Pose(*origin.round(6).tolist()))
