"""What the robot's own path shows to be passable, of the pixels that a map does not have as free.

Rays pass through glass, over a drop and across a line that was drawn to keep robots out. So they
only show what a lidar cannot see, and it takes a drive to open the map for a planner.
"""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.maps import history
from hpomdp_localizer.maps.history import CLEAR, GAP, SMALL, SOLID, UNSEEN
from hpomdp_localizer.maps.occupancy import OccupancyMap

LANE = 0.3  # metres to each side of its path that a small robot needs
RAYS = 180  # from each pixel of the path; those of the next pixel fall between them
HOLE = 3  # unseen pixels in a row, as sparse beams leave, that a line of sight goes on through


def path_pixels(starts: Floats, ends: Floats) -> Ints:
    """(n, 2) the rows and columns under straight legs, whose ends are (x, y) in pixels."""
    samples = math.ceil(2 * np.abs(ends - starts).max(initial=0)) + 1
    x, y = np.floor(np.linspace(starts, ends, samples)).reshape(-1, 2).astype(int).T
    # With a pixel in each corner of a diagonal step, the path cannot slip through a thin line.
    count = len(starts)
    return np.column_stack([np.append(y, y[count:]), np.append(x, x[: len(x) - count])])


def traversed(grid: OccupancyMap, latest: Ints, seen: Ints, path: Mask, reach: float) -> Mask:
    """(rows, columns) the pixels, last seen CLEAR, that one visit's `path` shows to be passable.

    These are the ways by which it went through a surface, and the unknown floor on which it drove,
    as far as that is in plain sight within `reach` metres. `latest` is the state in which each
    pixel was last seen, and `seen` that in which this visit saw it.
    """
    drawn, passable = history.states(grid), np.zeros(path.shape, bool)
    pixels = np.argwhere(path)
    under = drawn[tuple(pixels.T)]
    if (under == UNSEEN).any():
        _mark_in_sight(pixels[under == UNSEEN], drawn, latest, reach / grid.resolution, passable)
    on_surfaces, margin = pixels[under == SOLID], math.ceil(SMALL / grid.resolution)
    for members in history.connected(on_surfaces * grid.resolution, max(GAP, grid.resolution)):
        crossing = on_surfaces[members]
        low, high = np.maximum(crossing.min(axis=0) - margin, 0), crossing.max(axis=0) + margin + 1
        box, at = np.s_[low[0] : high[0], low[1] : high[1]], tuple((crossing - low).T)
        surface = drawn[box] == SOLID
        if _leads_through(path[box], at, surface, grid.resolution):
            gone = surface & (latest[box] == CLEAR)
            passable[box] |= _opening(gone, at, seen[box] == SOLID, grid.resolution)
    return passable


def _leads_through(path: Mask, crossing: tuple, surface: Mask, resolution: float) -> bool:
    """Whether the path at the pixels `crossing` joins two pieces of room that `surface` parts.

    One that only touches a surface, runs along it or cuts its corner does not.
    """
    from scipy.ndimage import distance_transform_edt, label

    sides, _ = label(distance_transform_edt(~surface) * resolution >= LANE)
    return len(set(sides[_joined_to(path, crossing)].tolist()) - {0}) > 1


def _opening(gone: Mask, crossing: tuple, solid: Mask, resolution: float) -> Mask:
    """Of a surface that is `gone`, the robot's lane, or all of a doorway between `solid` jambs."""
    from scipy.ndimage import distance_transform_edt

    beside = np.ones_like(gone)
    beside[crossing] = False
    opening = gone & (distance_transform_edt(beside) * resolution <= LANE)
    gap = _joined_to(gone, crossing)
    if gap.any() and solid.any():
        points = np.argwhere(gap)
        along = history.principal_coordinates(points * resolution)[:, 0]
        ends = tuple(points[[along.argmin(), along.argmax()]].T)
        has_jambs = (distance_transform_edt(~solid)[ends] * resolution <= LANE).all()
        opening |= gap & has_jambs & (np.ptp(along) <= SMALL)
    return opening


def _joined_to(mask: Mask, pixels: tuple) -> Mask:
    """The connected parts of `mask` that hold any of `pixels`."""
    from scipy.ndimage import label

    parts, _ = label(mask, np.ones((3, 3)))
    return mask & np.isin(parts, parts[pixels])


@kernel
def _mark_in_sight(starts: Ints, drawn: Ints, latest: Ints, reach: float, marks: Mask) -> None:
    """Mark the CLEAR pixels to which a straight line leads from `starts` over unknown floor alone.

    Lines are walked as by Amanatides and Woo, so none slips between two pixels that share a corner.
    """
    for number, (first_row, first_column) in enumerate(starts):
        for ray in range(RAYS):
            angle = (ray + (number + 1) * 0.618034 % 1) * 2 * math.pi / RAYS
            up, right = math.sin(angle), math.cos(angle)
            per_row, per_column = 1 / max(abs(up), 1e-9), 1 / max(abs(right), 1e-9)
            to_row, to_column = per_row / 2, per_column / 2
            row, column, unseen = first_row, first_column, 0
            while 0 <= row < marks.shape[0] and 0 <= column < marks.shape[1]:
                state = latest[row, column]
                unseen = 0 if state == CLEAR else unseen + 1
                if drawn[row, column] != UNSEEN or state == SOLID or unseen > HOLE:
                    break
                marks[row, column] |= state == CLEAR
                if min(to_row, to_column) > reach:
                    break
                if to_row < to_column:
                    row, to_row = row + (1 if up > 0 else -1), to_row + per_row
                else:
                    column, to_column = column + (1 if right > 0 else -1), to_column + per_column
