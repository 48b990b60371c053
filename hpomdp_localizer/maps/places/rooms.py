"""Dividing floor space at its doors."""

from __future__ import annotations

from scipy import ndimage

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.maps.places.regions import Opening, Shape, flooded, merge
from hpomdp_localizer.maps.places.space import FloorSpace

_WIDEST_DOOR = 2.5  # metres
_NARROWING = 0.8  # a door is at most this share as wide as the narrower of its two rooms
_WIDENING = 1.15  # and the floor is this many times wider just before it and just behind it
_SMALLEST_ROOM = 2.0  # square metres


def find_rooms(space: FloorSpace, clearance: Floats) -> Ints:
    """Grow a region from every local maximum of clearance, and merge those with no door between."""
    summits, _ = ndimage.label(space.inside & (clearance == ndimage.maximum_filter(clearance, 3)))
    basins = flooded(clearance, summits, space.inside, space.offset) - 1
    return merge(basins, clearance, space.step, _no_door, _nook)


def _no_door(one: Shape, other: Shape, opening: Opening) -> bool:
    widest = min(_WIDEST_DOOR / 2, _NARROWING * one.clearance, _NARROWING * other.clearance)
    return opening.clearance > widest or opening.widening < _WIDENING


def _nook(one: Shape, other: Shape, opening: Opening) -> bool:
    return min(one.area, other.area) < _SMALLEST_ROOM
