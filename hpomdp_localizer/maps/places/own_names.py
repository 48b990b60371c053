"""The user's own names for places, laid over those that were found."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage.draw import polygon
from skimage.segmentation import watershed

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.maps.building import NamedPlace
from hpomdp_localizer.maps.occupancy import OccupancyMap

_REACH = 0.5  # metres; a point on a piece of furniture means the floor beside it


def apply_names(
    occupancy: OccupancyMap, labels: Ints, named: Sequence[NamedPlace], first: int
) -> None:
    """Give the pixels of `named[i]` the label `first + i`, in place.

    Where polygons overlap, the smaller wins. Points that share a place divide it between them.
    """
    numbered = list(enumerate(named, first))
    polygons = {
        label: _within(occupancy, labels, place) for label, place in numbered if place.outline[1:]
    }
    for label in sorted(polygons, key=lambda label: -len(polygons[label][0])):
        labels[polygons[label]] = label
    seeds: dict[int, dict[int, tuple[int, int]]] = defaultdict(dict)
    for label, place in numbered:
        if label not in polygons:
            pixel = _floor_near(occupancy, labels, place)
            if labels[pixel] >= first:
                other = named[labels[pixel] - first].name
                raise HpomdpError(f"the point of {place.name!r} lies in the polygon of {other!r}")
            seeds[int(labels[pixel])][label] = pixel
    boxes = ndimage.find_objects(labels + 1) if seeds else []
    for found, pixels in seeds.items():
        _divide(labels, boxes[found], found, pixels)
    areas = np.bincount(labels[labels >= first], minlength=first + len(named))
    for label, place in numbered:
        if not areas[label]:
            raise HpomdpError(f"{place.name!r} holds no floor of its own")


def _within(occupancy: OccupancyMap, labels: Ints, place: NamedPlace) -> tuple[Ints, Ints]:
    corners = occupancy.to_pixels(np.array(place.outline)) - 0.5
    rows, columns = polygon(corners[:, 1], corners[:, 0], labels.shape)
    on_floor = labels[rows, columns] >= 0
    return rows[on_floor], columns[on_floor]


def _floor_near(occupancy: OccupancyMap, labels: Ints, place: NamedPlace) -> tuple[int, int]:
    point = occupancy.to_pixels(np.array(place.outline[0]))[::-1]
    reach = _REACH / occupancy.resolution
    low, high = np.clip([point - reach, point + reach + 1], 0, labels.shape).astype(int)
    pixels = np.argwhere(labels[low[0] : high[0], low[1] : high[1]] >= 0) + low
    if not len(pixels):
        raise HpomdpError(
            f"the point of {place.name!r}, {list(place.outline[0])}, is off the floor"
        )
    return tuple(pixels[np.hypot(*(pixels + 0.5 - point).T).argmin()])


def _divide(
    labels: Ints, box: tuple[slice, slice], found: int, seeds: dict[int, tuple[int, int]]
) -> None:
    """Share the place `found` among the seeds: each pixel goes to the one nearest on foot."""
    window = labels[box]
    inside, markers = window == found, np.zeros(window.shape, int)
    for label, (row, column) in seeds.items():
        markers[row - box[0].start, column - box[1].start] = label
    shares = watershed(np.zeros(window.shape), markers, mask=inside)
    window[shares > 0] = shares[shares > 0]
