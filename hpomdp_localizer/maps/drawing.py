"""A written model's cells drawn as a map, so that its floor can stand among mapped ones."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import MAX_PLACES, Floor
from hpomdp_localizer.maps.occupancy import FREE, OCCUPIED, UNKNOWN, OccupancyMap, check_size
from hpomdp_localizer.maps.places.borders import find_borders
from hpomdp_localizer.maps.places.doorways import find_doorways
from hpomdp_localizer.tables.model import Model

_RESOLUTION = 0.05  # metres a pixel
_LONE_CELL = 1.0  # metres along a cell that has no neighbour to measure it by


def draw_model(
    name: str, model: Model, width: float | None = None, elevation: float = 0.0
) -> Floor:
    """A floor whose corridors are `width` metres wide, or as wide as a cell is long.

    Walls stand around the cells, and between those that the model does not join.
    """
    states, leaves, cell_of_leaf = np.unique(
        model.hierarchy.owners, return_index=True, return_inverse=True
    )
    paths, points = [model.hierarchy.paths[state] for state in states], model.poses[leaves, :2]
    if (unplaced := np.isnan(points).any(axis=1)).any():
        cell = paths[unplaced.argmax()]
        raise HpomdpError(f"{cell!r} has no position, which it needs beside a Nav2 map")
    if len(np.unique(points, axis=0)) < len(points):
        raise HpomdpError("some of the model's cells lie on one another, so it is not one floor")
    pairs, pitch = _neighbours(model, cell_of_leaf, points)
    width = width or pitch
    cells, origin = _nearest_cells(points, pairs, width)
    occupancy = OccupancyMap(
        _walled(cells, pairs, 2 * math.ceil(width / pitch)), _RESOLUTION, origin
    )
    place_of_cell = [(path.rpartition("/")[0] or path).replace("/", ".") for path in paths]
    places, numbers = np.unique(place_of_cell, return_inverse=True)
    used, numbers = np.unique(numbers[cells[occupancy.free]], return_inverse=True)
    if not 0 < len(used) <= MAX_PLACES:
        raise HpomdpError(f"the model draws {len(used):,} places; a floor has 1 to {MAX_PLACES:,}")
    labels = np.full(cells.shape, -1, np.int16)
    labels[occupancy.free] = numbers
    doorways = find_doorways(occupancy, labels)
    return Floor(name, occupancy, tuple(places[used].tolist()), labels, doorways, elevation)


def _neighbours(model: Model, cell_of_leaf: Ints, points: Floats) -> tuple[Ints, float]:
    """(pairs, 2) the cells that are one move apart, both ways round, and the usual distance."""
    moves = [matrix.nonzero() for matrix in replace(model, carried_off=0.0).flattened()]
    pairs = cell_of_leaf[np.hstack(moves).T]
    pairs = np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0)
    lengths = np.hypot(*(points[pairs[:, 0]] - points[pairs[:, 1]]).T)
    pairs, lengths = pairs[lengths > 0], lengths[lengths > 0]
    if not len(pairs):
        return pairs, _LONE_CELL
    nearest = np.full(len(points), np.inf)
    np.minimum.at(nearest, pairs[:, 0], lengths)
    adjacent = lengths < 1.5 * nearest[pairs].max(axis=1)  # a slip may skip a cell, or a corner
    return pairs[adjacent], float(np.median(lengths[adjacent]))


def _nearest_cells(points: Floats, pairs: Ints, width: float) -> tuple[Ints, Pose]:
    """An image of the cell that each pixel lies in, or -1, and that image's origin."""
    origin = points.min(axis=0) - width / 2 - 5.5 * _RESOLUTION  # walls cross pixel centres
    columns, rows = (np.ceil((np.ptp(points, axis=0) + width) / _RESOLUTION) + 11).tolist()
    check_size(int(rows), int(columns))
    centres = (points - origin) / _RESOLUTION
    centre_line = np.zeros((int(rows), int(columns)), bool)
    starts, ends = centres[pairs].transpose(1, 0, 2)
    for share in np.linspace(0, 0.5, int(np.abs(ends - starts).max(initial=0)) + 2):
        passed = np.vstack([centres, starts + share * (ends - starts)]).astype(int)
        centre_line[passed[:, 1], passed[:, 0]] = True
    inside = ndimage.maximum_filter(centre_line, max(2 * round(width / 2 / _RESOLUTION) - 1, 1))
    cells = np.full(inside.shape, -1)
    cells[inside] = KDTree(centres).query(np.argwhere(inside)[:, ::-1] + 0.5)[1]
    return cells, Pose(*origin.tolist())


def _walled(cells: Ints, pairs: Ints, moves: int) -> np.ndarray:
    """Occupancy, with a wall wherever two cells touch that are more than `moves` apart."""
    pixels = np.full(cells.shape, UNKNOWN, np.int8)
    pixels[ndimage.maximum_filter(cells >= 0, 3)] = OCCUPIED
    pixels[cells >= 0] = FREE
    size = max(cells.max(), pairs.max(initial=0)) + 1
    near = step = csr_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(size, size))
    for _ in range(moves - 1):
        near = near + near @ step
    touching, sides = find_borders(cells)
    apart = ~np.isin(touching @ (size, 1), np.column_stack(near.nonzero()) @ (size, 1))
    pixels.flat[sides[apart]] = OCCUPIED
    return pixels
