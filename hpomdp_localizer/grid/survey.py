"""Kernels that work out, once for each map, what a range sensor would see from every cell."""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Bytes, Floats, Ints, Mask
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, HEADINGS

FARTHEST = 30.0  # metres; longer ranges share the last code
# The range that each byte stands for: steps of 4 cm at 1 m, and of 14 cm at 10 m.
CODED_RANGES = FARTHEST * (np.arange(256) / 255) ** 2
DISTANCE_UNIT = 0.6 / 255  # metres a step of the distance field, which ends at 0.6 m
UNKNOWN_BIT = 1  # the lowest bit of the field marks pixels of which the map knows nothing
BORDER = 16  # pixels of distance field round the map, so that walls on its edge have two sides
# Metres from free space. Within this, an occupied pixel is surface, and an unknown one is the
# wall's own grey rim if it touches a wall, and otherwise a speck.
SKIN = 0.1
# SLAM smears a wall to both sides, and a floor plan draws it solid, so a ray may end at any depth
# in a thick one. Depth counts as a miss of this share, and only up to DEEPEST metres.
DEPTH_SHARE, DEEPEST = 0.2, 0.5
# A map whose places border on fewer occupied pixels than this has its walls drawn in grey.
FEW_WALLS = 0.1
PASSING = 128  # in 255ths: a pixel of less permanence may or may not stop a ray
LEEWAY = 0.2  # metres by which a thing that comes and goes may stand elsewhere next time
RAYS = 4  # for each cell and direction, spread over both


def survey_floor(
    free: Mask, occupied: Mask, labels: Ints, resolution: float, permanence: Bytes | None = None
) -> dict[str, Ints]:
    """One floor's cells, the range each sees in each direction, and its distance field.

    With `permanence` there are also weights, laid out as that field, for the rays that end there.
    """
    sites, anchors = _find_cells(labels, resolution)
    skin, depth = max(1, round(SKIN / resolution)), _chessboard_distance(free)
    surface = occupied | (~free & (depth <= 1) & (_chessboard_distance(occupied) <= 1))
    if _walled_share(free, surface, labels) < FEW_WALLS:
        surface = occupied = ~free & (depth <= skin)
    unknown = ~surface & (depth > skin)
    unsure = unknown if permanence is None else unknown | (permanence < PASSING)
    clearance = _chessboard_distance(occupied | unsure)
    misses = np.minimum((np.arange(256) - skin).clip(0) * resolution, DEEPEST) * DEPTH_SHARE
    codes = np.where(misses < DEEPEST * DEPTH_SHARE, np.rint(misses / DISTANCE_UNIT), 255)
    seeds = np.where(surface, codes.astype(np.uint8)[depth], np.uint8(255))
    distances = _distance_field(np.pad(seeds, BORDER, constant_values=255), resolution)
    distances &= 255 - UNKNOWN_BIT
    distances |= np.pad(unknown, BORDER, constant_values=True)
    return {
        "sites": sites,
        "labels": labels[anchors[:, 1].astype(int), anchors[:, 0].astype(int)],
        "ranges": _cast_rays(clearance, unsure, seeds < 255, sites, anchors, resolution),
        "distances": distances,
        "weights": _weights(permanence, surface, resolution),
    }


def _weights(permanence: Bytes | None, surface: Mask, resolution: float) -> Bytes:
    """The least permanence within LEEWAY of each pixel, but full on the SKIN of a lasting wall."""
    if permanence is None:
        return np.empty(0, np.uint8)
    from scipy.ndimage import minimum_filter

    weights = minimum_filter(permanence, 2 * round(LEEWAY / resolution) + 1)
    weights[_chessboard_distance(surface & (permanence == 255)) <= round(SKIN / resolution)] = 255
    return np.pad(weights, BORDER, constant_values=255)


def _walled_share(free: Mask, occupied: Mask, labels: Ints) -> float:
    """Of the pixels that end a place to its north or east, the share that are occupied."""
    north, east = (labels[:-1] >= 0) & ~free[1:], (labels[:, :-1] >= 0) & ~free[:, 1:]
    ends = np.append(occupied[1:][north], occupied[:, 1:][east])
    return float(ends.mean()) if len(ends) else 1.0


@kernel
def _find_cells(labels: Ints, resolution: float) -> tuple[Ints, Floats]:
    """The row and column of each cell that touches a place, and a point of it there, in pixels."""
    height, width = labels.shape
    side = CELL_SIZE / resolution
    rows, columns = math.ceil(height / side), math.ceil(width / side)
    sites = np.empty((rows * columns, 2), np.int32)
    anchors = np.empty((rows * columns, 2))
    count = 0
    for site in range(rows * columns):
        row, column = divmod(site, columns)
        for sample in (4, 1, 3, 5, 7, 0, 2, 6, 8):  # of a 3 x 3 pattern, the middle first
            x = (column + (sample % 3 + 0.5) / 3) * side
            y = (row + (sample // 3 + 0.5) / 3) * side
            if x < width and y < height and labels[int(y), int(x)] >= 0:
                sites[count, 0], sites[count, 1] = row, column
                anchors[count, 0], anchors[count, 1] = x, y
                count += 1
                break
    return sites[:count].copy(), anchors[:count].copy()


@kernel
def _chessboard_distance(targets: Mask) -> Bytes:
    """King's moves from each pixel to the nearest target, up to 254.

    SciPy's transform needs eight times the memory, which a large map cannot spare.
    """
    height, width = targets.shape
    moves = np.full((height + 2, width + 2), 254, np.uint8)
    for way in (1, -1):
        for row in range(1, height + 1) if way == 1 else range(height, 0, -1):
            line, last = moves[row], moves[row - way]
            for column in range(1, width + 1):
                nearest = min(last[column - 1], last[column], last[column + 1]) + 1
                line[column] = 0 if targets[row - 1, column - 1] else min(line[column], nearest)
            for column in range(1, width + 1) if way == 1 else range(width, 0, -1):
                line[column] = min(line[column], line[column - way] + 1)
    return moves[1:-1, 1:-1].copy()


@kernel(fastmath=True)
def _cast_rays(
    clearance: Bytes, unknown: Mask, walls: Mask, sites: Ints, anchors: Floats, resolution: float
) -> Bytes:
    """(cells, 2, HEADINGS) the shortest and the longest range from within each cell, as bytes.

    A ray that enters `unknown` space or leaves the map may go on for any length. The longest range
    is then where it did so, with the UNKNOWN_BIT set.
    """
    height, width = clearance.shape
    side, reach = CELL_SIZE / resolution, FARTHEST / resolution
    angles = (np.arange(HEADINGS * RAYS) - (RAYS - 1) / 2) * HEADING_STEP / RAYS
    strides = 1 / np.maximum(np.abs(np.cos(angles)), np.abs(np.sin(angles)))
    dx, dy = np.cos(angles) * strides, np.sin(angles) * strides  # one king's move along each ray
    starts, gone = np.empty((RAYS, 2)), np.empty(len(angles))
    flying, unbounded = np.empty(len(angles), np.uint32), np.zeros(HEADINGS, np.bool_)
    ranges = np.empty((len(sites), 2, HEADINGS), np.uint8)
    for cell in range(len(sites)):
        for corner, (right, up) in enumerate(((0.1, 0.3), (0.9, 0.7), (0.7, 0.1), (0.3, 0.9))):
            x, y = (sites[cell, 1] + right) * side, (sites[cell, 0] + up) * side
            clear = x < width and y < height and clearance[int(y), int(x)] > 0
            starts[corner, 0] = x if clear else anchors[cell, 0]
            starts[corner, 1] = y if clear else anchors[cell, 1]
        count = len(angles)
        for ray in range(count):
            flying[ray], gone[ray] = ray, 0.0
        while count:  # all rays advance in turn, so that their memory reads overlap
            still_flying = 0
            for slot in range(count):
                ray = flying[slot]
                x = starts[ray % RAYS, 0] + gone[ray] * dx[ray]
                y = starts[ray % RAYS, 1] + gone[ray] * dy[ray]
                if 0 <= x < width and 0 <= y < height and gone[ray] < reach:
                    room = clearance[np.uint32(y), np.uint32(x)]
                    gone[ray] += max(room - 0.5, 0.0)
                    flying[still_flying] = ray
                    still_flying += room > 0
                    if room == 0 and unknown[np.uint32(y), np.uint32(x)]:
                        unbounded[ray // RAYS] = True
                else:
                    unbounded[ray // RAYS] = True
            count = still_flying
        for heading in range(HEADINGS):
            shortest, longest = reach, 0.0
            for ray in range(heading * RAYS, (heading + 1) * RAYS):
                shortest, far = min(shortest, gone[ray] * strides[ray]), gone[ray]
                while (far - gone[ray]) * strides[ray] * resolution < DEEPEST:
                    x = starts[ray % RAYS, 0] + (far + 1) * dx[ray]
                    y = starts[ray % RAYS, 1] + (far + 1) * dy[ray]
                    if not (0 <= x < width and 0 <= y < height and walls[int(y), int(x)]):
                        break
                    far += 1
                longest = max(longest, min(far * strides[ray], reach))
            ranges[cell, 0, heading] = math.floor(255 * math.sqrt(shortest / reach))
            code = min(math.ceil(255 * math.sqrt(longest / reach) / 2) * 2, 254)
            ranges[cell, 1, heading] = code | (unbounded[heading] or code == 254)
            unbounded[heading] = False
    return ranges


@kernel
def _distance_field(seeds: Bytes, resolution: float) -> Bytes:
    """At each pixel, the least of any seed plus the distance to it, in DISTANCE_UNITs.

    A seed of 255 is none. The outermost pixels stay far from everything, and stand for all that
    lies off the map.
    """
    height, width = seeds.shape
    reach = math.ceil(255 * DISTANCE_UNIT / resolution)
    stamp = np.empty((2 * reach + 1, 2 * reach + 1), np.uint8)
    for row, column in np.ndindex(stamp.shape):
        metres = math.hypot(row - reach, column - reach) * resolution
        stamp[row, column] = min(round(metres / DISTANCE_UNIT), 255)
    field = np.full((height, width), 255, np.uint8)
    for row, column in np.ndindex(height, width):
        seed = seeds[row, column]
        if seed == 255:
            continue
        for y in range(max(row - reach, 2), min(row + reach + 1, height - 2)):
            for x in range(max(column - reach, 2), min(column + reach + 1, width - 2)):
                field[y, x] = min(field[y, x], seed + stamp[y - row + reach, x - column + reach])
    return field
