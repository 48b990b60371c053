"""Telling a map that is out of date from the map of another floor with the same corridors.

The localiser follows the robot on both. But in one building it is stock and furniture that move,
and doors that open onto what was never mapped, while another floor has its *partitions* elsewhere:
the thin walls between two mapped places. Only rays that pass through a partition are evidence of
that, since people can stop a ray anywhere; and so is a path that leads through any wall.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.trajectory import Trajectory
from hpomdp_localizer.grid.view import RANGE, RETURNED, Rays, X, Y
from hpomdp_localizer.maps.building import Building, Floor
from hpomdp_localizer.maps.places.borders import find_borders

LEAST_SHARE = 0.25  # of a path; if less of it is found, that part is taken for a look-alike
THICKEST = 0.45  # metres, of a partition
SHORTEST = 2.0  # metres of connected surface; what is shorter is furniture
THROUGH = 1.0  # metres beyond a partition that a ray must go; if less, that may only have moved
SQUARE = 0.5  # metres along the side of a square of the map
LEAST_RAYS = 2  # for a square to count as seen, or as open
OPEN_SHARE = 0.8  # of the rays that meet a square's partition; if more pass, it has an opening
USUAL_OPENINGS, OPENINGS_PER_STEP = 2, 0.007  # what a map of the right floor may lack


def on_another_floor(building: Building, path: Trajectory, scans: Sequence[Rays]) -> Mask:
    """(steps,) those that seem found, but too seldom, or on a floor that is too unlike its map."""
    elsewhere, share = np.zeros_like(path.found), float(path.found.mean())
    for number in np.unique(path.floors[path.found]).tolist():
        floor, here = building.floors[number], path.found & (path.floors == number)
        (walls, thin), resolution = walls_and_partitions(floor), float(floor.map.resolution)
        ground = floor.labels, thin, resolution
        steps = np.flatnonzero(here).tolist()
        met = [partitions_met(scans[at], path.poses[at], *ground) for at in steps]
        met.append(_driven_through(path.poses[here, :2], walls, resolution))
        elsewhere[here] = share < LEAST_SHARE or unlike_map(np.concatenate(met), len(steps), share)
    return elsewhere


@lru_cache(maxsize=1)
def walls_and_partitions(floor: Floor) -> tuple[Mask, Mask]:
    """(rows, columns) long surfaces away from any doorway, and those of them that are thin."""
    from scipy.ndimage import find_objects, label, maximum_filter, minimum_filter

    solid, side = ~floor.map.free, 2 * round(THICKEST / 2 / floor.map.resolution) + 1
    thick = maximum_filter(minimum_filter(solid, side), side + 2)
    doorways = np.zeros_like(solid)
    doorways.flat[find_borders(floor.labels).pixels] = True
    things, _ = label(floor.map.occupied, np.ones((3, 3)))
    sizes = [0, *(max(part.stop - part.start for part in box) for box in find_objects(things))]
    long = maximum_filter((np.array(sizes) * floor.map.resolution > SHORTEST)[things], 3)
    walls = solid & long & ~maximum_filter(doorways, 2 * side + 1)
    return walls, walls & ~thick


def _driven_through(points: Floats, walls: Mask, resolution: float) -> Floats:
    """Rows like those of `partitions_met`, for where the path itself crosses any of the `walls`."""
    legs = np.diff(points, axis=0)
    shares = np.linspace(0, 1, 40)[:, None, None]
    way = (points[:-1] + shares * legs)[:, np.hypot(*legs.T) < 2 * THICKEST].reshape(-1, 2)
    columns, rows = (way // resolution).astype(int).clip(0, np.array(walls.shape[::-1]) - 1).T
    return np.insert(way[walls[rows, columns]], 2, 1.0, axis=1)


@kernel(fastmath=True)
def partitions_met(rays: Rays, pose: Floats, labels: Ints, thin: Mask, resolution: float) -> Floats:
    """(n, 3) x and y where each ray met a `thin` obstacle first, and 1 if it passed through it.

    A ray has passed through if it goes on in another place. One that does neither has no row.
    """
    met, count = np.empty((len(rays), 3)), 0
    cos, sin, stride = math.cos(pose[2]), math.sin(pose[2]), resolution / 2
    for ray in rays:
        length, place, entry = max(ray[RANGE], stride), -1, math.inf
        east, north = (cos * ray[X] - sin * ray[Y]) / length, (sin * ray[X] + cos * ray[Y]) / length
        for metres in np.arange(0, length + stride if ray[RETURNED] else 0, stride):
            x, y = pose[0] + metres * east, pose[1] + metres * north
            row, column = math.floor(y / resolution), math.floor(x / resolution)
            if not (0 <= row < labels.shape[0] and 0 <= column < labels.shape[1]):
                break
            label = labels[row, column]
            if label < 0 and not thin[row, column]:
                break
            if label < 0 and entry > metres:
                entry, met[count] = metres, (x, y, 0.0)
                if length - metres < THROUGH:
                    count += 1
                    break
            elif label >= 0 and entry < metres:
                if label != place and length - metres > THROUGH and metres - entry < 2 * THICKEST:
                    met[count, 2], count = 1.0, count + 1
                break
            place = max(label, place) if label < 0 else label
    return met[:count]


def unlike_map(met: Floats, steps: int, share_found: float) -> bool:
    """Whether the `partitions_met` in some steps have more openings than a change or two explain.

    The less of the drive was found, the less is put down to change.
    """
    from scipy.ndimage import label

    if not len(met):
        return False
    squares = (met[:, :2] // SQUARE).astype(int)
    squares -= squares.min(axis=0)
    rays, passed = np.zeros((2, *(squares.max(axis=0) + 1)))
    np.add.at(rays, tuple(squares.T), 1)
    np.add.at(passed, tuple(squares.T), met[:, 2])
    is_open = (passed >= LEAST_RAYS) & (passed > OPEN_SHARE * rays)
    runs, _ = label(passed > 0, np.ones((3, 3)))  # a moved wall is one, however long
    openings = len(np.unique(runs[is_open]))
    allowed = USUAL_OPENINGS + OPENINGS_PER_STEP * steps
    return bool(openings > allowed * share_found**2)
