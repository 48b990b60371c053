"""Places for floor that a map has gained. Those that it had keep their names and their pixels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from hpomdp_localizer.maps.building import MAX_PLACES, Floor, NamedPlace
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.maps.places.doorways import find_doorways
from hpomdp_localizer.maps.places.floor import divide_floor
from hpomdp_localizer.maps.places.naming import name_places
from hpomdp_localizer.maps.places.own_names import apply_names
from hpomdp_localizer.maps.places.segmentation import sorted_by_name

SMALLEST = 3.0  # square metres of new floor that make a place of their own


def with_new_floor(floor: Floor, seen: OccupancyMap) -> Floor:
    """`floor` with places over all the floor of `seen`, a later map on the same pixels.

    Where `seen`, divided afresh, has a place that is mostly new, that is added. Any other new
    floor joins the nearest place.
    """
    fresh = divide_floor(floor.name, seen)
    gained = (fresh.labels >= 0) & (floor.labels < 0)
    if not gained.any():
        return floor
    areas, new = (
        np.bincount(fresh.labels[mask], minlength=len(fresh.places)) * seen.resolution**2
        for mask in (fresh.labels >= 0, gained)
    )
    added = np.flatnonzero((new >= SMALLEST) & (new > areas / 2))[: MAX_PLACES - len(floor.places)]
    kinds = [fresh.places[place].partition("_")[0] for place in added]
    names = name_places(kinds, fresh.centres[added], new[added], floor.places)
    numbers = np.full(len(fresh.places), -1)
    numbers[added] = len(floor.places) + np.arange(len(added))
    labels = floor.labels.copy()
    labels[gained] = numbers[fresh.labels[gained]]
    rest = gained & (labels < 0)
    labels[rest] = _nearest(labels, np.argwhere(rest))
    return _relabelled(floor, labels, [*floor.places, *names])


def with_names(floor: Floor, named: Sequence[NamedPlace]) -> Floor:
    """`floor` with the user's names laid over its places."""
    if not named:
        return floor
    own = [place.name for place in named]
    labels = floor.labels.copy()
    apply_names(floor.map, labels, named, len(floor.places))
    # A place that had one of these names, and is not all covered by it, needs another.
    others = [f"{name}_rest" if name in own else name for name in floor.places]
    return _relabelled(floor, labels, others + own)


def _nearest(labels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The label of the labelled pixel that is nearest to each of `pixels`, (n, 2)."""
    from scipy.spatial import KDTree

    edges = np.argwhere((labels >= 0) & ~ndimage.minimum_filter(labels >= 0, 3, mode="constant"))
    return labels[tuple(edges[KDTree(edges).query(pixels)[1]].T)]


def _relabelled(floor: Floor, labels: np.ndarray, names: list[str]) -> Floor:
    labels, names = sorted_by_name(labels, names)
    doorways = find_doorways(floor.map, labels)
    return replace(floor, places=tuple(names), labels=labels, doorways=doorways)
