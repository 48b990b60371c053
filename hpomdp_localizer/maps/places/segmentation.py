"""The steps from a map to labelled places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.maps.building import MAX_PLACES, Doorway, NamedPlace
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.maps.places.corridors import find_corridors, split_corridors
from hpomdp_localizer.maps.places.doorways import find_doorways
from hpomdp_localizer.maps.places.naming import name_places
from hpomdp_localizer.maps.places.own_names import apply_names
from hpomdp_localizer.maps.places.rooms import find_rooms
from hpomdp_localizer.maps.places.space import FloorSpace, find_floor_space


class Places(NamedTuple):
    """The parts of a `Floor` that segmentation gives."""

    labels: Ints
    names: list[str]
    doorways: tuple[Doorway, ...]


def segment(occupancy: OccupancyMap, named: Sequence[NamedPlace] = ()) -> Places:
    """Divide a map at its doors, and its corridors at their corners, and name the parts."""
    space = find_floor_space(occupancy)
    clearance = space.clearance()
    regions = split_corridors(find_rooms(space, clearance), clearance, space)
    is_corridor = find_corridors(regions, clearance, space.step)
    if len(is_corridor) + len(named) > MAX_PLACES:
        raise HpomdpError(f"the map has more than {MAX_PLACES:,} places, the limit for one floor")
    kinds = ["corridor" if corridor else "room" for corridor in is_corridor]
    own_names = [place.name for place in named]
    names = _found_names(space, regions, kinds, own_names) + own_names
    labels = space.to_pixels(regions)
    if named:
        apply_names(occupancy, labels, named, len(kinds))
    labels, names = sorted_by_name(labels, names)
    return Places(labels, names, find_doorways(occupancy, labels))


def _found_names(space: FloorSpace, regions: Ints, kinds: list[str], taken: list[str]) -> list[str]:
    squares = np.nonzero(space.inside)
    areas = np.bincount(regions[squares])
    centres = np.column_stack([np.bincount(regions[squares], axis) / areas for axis in squares])
    return name_places(kinds, space.to_map(centres), areas * space.step**2, taken)


def sorted_by_name(labels: Ints, names: list[str]) -> tuple[Ints, list[str]]:
    """The places in the order of their names, without those that have no pixel left."""
    on_floor = labels >= 0
    kept = sorted(np.flatnonzero(np.bincount(labels[on_floor])).tolist(), key=names.__getitem__)
    positions = np.zeros(len(names), np.int16)
    positions[kept] = np.arange(len(kept))
    labels[on_floor] = positions[labels[on_floor]]
    return labels, [names[place] for place in kept]
