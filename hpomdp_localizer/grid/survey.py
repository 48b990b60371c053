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
# Of a ray: its start and one king's move along it, in pixels; the moves that it has made, and may.
_X, _Y, _DX, _DY, _GONE, _LIMIT = range(6)
_MOVES = 6  # that `_march` makes at a time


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
    walls = _chessboard_distance(np.pad(seeds == 255, 1, constant_values=True))[1:-1, 1:-1].copy()
    return {
        "sites": sites,
        "labels": labels[anchors[:, 1].astype(int), anchors[:, 0].astype(int)],
        "ranges": _cast_rays(clearance, unsure, walls, sites, anchors, resolution),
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
    clearance: Bytes, unknown: Mask, walls: Bytes, sites: Ints, anchors: Floats, resolution: float
) -> Bytes:
    """(cells, 2, HEADINGS) the shortest and the longest range from within each cell, as bytes.

    The longest goes on through `walls`, which has each pixel's king's moves to the outside of one.
    A ray that enters `unknown` space or leaves the map may go on for any length. The longest range
    is then where it did so, with the UNKNOWN_BIT set.
    """
    height, width = clearance.shape
    side, reach, count = CELL_SIZE / resolution, FARTHEST / resolution, HEADINGS * RAYS
    angles = (np.arange(count) - (RAYS - 1) / 2) * HEADING_STEP / RAYS
    strides = 1 / np.maximum(np.abs(np.cos(angles)), np.abs(np.sin(angles)))
    depths = np.ceil(DEEPEST / resolution / strides)  # in king's moves
    rays, work, numbers = (
        np.empty((6, count)),
        np.empty((6, count)),
        np.empty((3, count), np.uint32),
    )
    rays[_DX], rays[_DY] = np.cos(angles) * strides, np.sin(angles) * strides
    gone, limit, near = rays[_GONE], rays[_LIMIT], np.empty(count)
    unbounded, ranges = np.empty(count, np.bool_), np.empty((len(sites), 2, HEADINGS), np.uint8)
    for cell in range(len(sites)):
        for corner, (right, up) in enumerate(((0.1, 0.3), (0.9, 0.7), (0.7, 0.1), (0.3, 0.9))):
            x, y = (sites[cell, 1] + right) * side, (sites[cell, 0] + up) * side
            clear = x < width and y < height and clearance[int(y), int(x)] > 0
            rays[_X, corner::RAYS] = x if clear else anchors[cell, 0]
            rays[_Y, corner::RAYS] = y if clear else anchors[cell, 1]
        gone[:], limit[:] = 0.0, reach
        _march(clearance, 0.5, rays, work, numbers)
        for ray in range(count):
            x = rays[_X, ray] + gone[ray] * rays[_DX, ray]
            y = rays[_Y, ray] + gone[ray] * rays[_DY, ray]
            ended = 0 <= x < width and 0 <= y < height and gone[ray] < reach
            unbounded[ray] = not ended or unknown[np.uint32(y), np.uint32(x)]
            near[ray], gone[ray], limit[ray] = gone[ray], gone[ray] + 1, gone[ray] + 1 + depths[ray]
        _march(walls, 0.0, rays, work, numbers)
        for heading in range(HEADINGS):
            shortest, longest, is_open = reach, 0.0, False
            for ray in range(heading * RAYS, (heading + 1) * RAYS):
                shortest = min(shortest, near[ray] * strides[ray])
                longest = max(longest, (min(gone[ray], limit[ray]) - 1) * strides[ray])
                is_open |= unbounded[ray]
            ranges[cell, 0, heading] = math.floor(255 * math.sqrt(shortest / reach))
            code = min(math.ceil(255 * math.sqrt(min(longest, reach) / reach) / 2) * 2, 254)
            ranges[cell, 1, heading] = code | (is_open or code == 254)
    return ranges


@kernel(fastmath=True)
def _march(room: Bytes, margin: float, rays: Floats, work: Floats, numbers: Ints) -> None:
    """Sphere tracing: each ray goes on by the `room` where it is, less `margin`.

    It ends where there is none, off the map or past its limit. `work` and `numbers` are scratch.
    All rays advance in turn, in loops plain enough to be vectorised, and those that have ended are
    dropped only every few moves.
    """
    (height, width), flat, count = room.shape, room.reshape(-1), rays.shape[1]
    xs, ys, dx, dy, gone, limit = (
        work[_X],
        work[_Y],
        work[_DX],
        work[_DY],
        work[_GONE],
        work[_LIMIT],
    )
    which, pixels, moves = numbers[0], numbers[1], numbers[2]
    for row in range(len(rays)):
        for ray in range(count):
            work[row, ray] = rays[row, ray]
    for ray in range(count):
        which[ray] = ray
    while count:
        for _ in range(_MOVES):
            for at in range(count):
                x, y = xs[at] + gone[at] * dx[at], ys[at] + gone[at] * dy[at]
                flies = (x >= 0) & (x < width) & (y >= 0) & (y < height) & (gone[at] < limit[at])
                pixel = np.floor(y) * width + np.floor(x)
                pixels[at], moves[at] = np.int32(pixel if flies else 0.0), flies
            for at in range(count):
                moves[at] *= flat[pixels[at]]
            for at in range(count):
                gone[at] += max(np.int32(moves[at]) - margin, 0.0)
        kept = np.uint64(0)
        for at in range(count):
            rays[_GONE, which[at]] = gone[at]
            xs[kept], ys[kept], dx[kept], dy[kept] = xs[at], ys[at], dx[at], dy[at]
            gone[kept], limit[kept], which[kept] = gone[at], limit[at], which[at]
            kept += np.uint64(moves[at] > 0)
        count = np.int64(kept)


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
    # Any other pixel is nearer by this much to one of a seed's neighbours. So a seed among
    # others that are not so much higher, as within a thick wall, counts for its own pixel alone.
    least_gain = 0.8 * resolution / DISTANCE_UNIT - 1
    for row, column in np.ndindex(height, width):
        seed = seeds[row, column]
        if seed == 255:
            continue
        highest = 0
        for y in range(row - 1, row + 2):
            for x in range(column - 1, column + 2):
                highest = max(highest, int(seeds[y, x]))
        near = 0 if highest < 255 and highest < seed + least_gain else reach
        for y in range(max(row - near, 2), min(row + near + 1, height - 2)):
            for x in range(max(column - near, 2), min(column + near + 1, width - 2)):
                field[y, x] = min(field[y, x], seed + stamp[y - row + reach, x - column + reach])
    return field
