"""The openings between places."""

from __future__ import annotations

import math

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.maps.building import Doorway
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.maps.places.borders import find_borders

_NARROWEST = 0.25  # metres; a thinner gap is no way through, and a thinner post splits no doorway


def find_doorways(occupancy: OccupancyMap, labels: Ints) -> tuple[Doorway, ...]:
    """Every stretch along which two places touch, from each pixel's place in `labels`."""
    regions, pixels = find_borders(labels)
    if not len(regions):
        return ()
    rows, columns = np.divmod(pixels, labels.shape[1])
    points = occupancy.to_map(np.column_stack([columns.mean(axis=1), rows.mean(axis=1)]) + 0.5)
    doorways = []
    for sides in _openings(points, regions, max(_NARROWEST, 1.1 * occupancy.resolution)):
        ends = _farthest_apart(points[sides])
        width = math.dist(*ends) + occupancy.resolution
        if width >= _NARROWEST:
            x, y = ends.mean(axis=0).tolist()
            doorways.append(Doorway(tuple(regions[sides[0]].tolist()), x, y, width))
    return tuple(sorted(doorways))


def _openings(points: Floats, regions: Ints, reach: float) -> list[Ints]:
    """Group the border's points into unbroken stretches, each between the same two regions."""
    first, second = KDTree(points).query_pairs(reach, output_type="ndarray").T
    alike = (regions[first] == regions[second]).all(axis=1)
    graph = coo_matrix((np.ones(alike.sum()), (first[alike], second[alike])), (len(points),) * 2)
    _, opening = connected_components(graph, directed=False)
    return np.split(np.argsort(opening, kind="stable"), np.cumsum(np.bincount(opening))[:-1])


def _farthest_apart(points: Floats) -> Floats:
    """(2, 2) the two ends of a stretch of points."""
    one = points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmax()]
    return np.array([one, points[np.linalg.norm(points - one, axis=1).argmax()]])
