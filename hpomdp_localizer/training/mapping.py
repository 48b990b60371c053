"""Learning where the building differs from its map.

A surface has appeared where rays keep ending, clear of any that is mapped, and has gone where
they keep passing. People leave no trace: more rays cross where they stood than ever hit them.
"""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.trajectory import Trajectory
from hpomdp_localizer.grid.view import RANGE, RETURNED, Rays, X, Y
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.maps.occupancy import FREE, OCCUPIED, OccupancyMap

SHARP = 0.08  # metres: a pose with a larger deviation would smear what it sees
NEAR = 2.0  # times the range noise: evidence is pooled, and surfaces are the same, within this
LEAST_HITS = 5  # near a pixel, for a surface to appear there
FINE_NOISE = 0.037  # metres; a noisier sensor needs more hits, as any mean of its ranges does
LEAST_PASSES = 5  # for a surface to go
RIDGE = 0.4  # of the hits of its most hit neighbour that a pixel needs, to keep surfaces thin
STRAY_HITS = 0.05  # for each pass, that a surface which has gone may still get
REDRAWN = 3  # times NEAR, round a pixel that is plainly wrong
SETTLED = 0.1  # the share of the learned pixels that must differ, for a floor to be compiled again

TILE = 128  # pixels along a side
HITS, PASSES = range(2)
SHORT = 0.04  # metres before its end at which a ray stops counting as passing
FARTHEST = 10.0  # metres; the end of a longer ray is too uncertain


def count_rays(tally: Tally, model: GridModel, path: Trajectory, scans: list[Rays]) -> None:
    """The hits and passes of every pixel, for each tile of the map that was seen."""
    sharp = path.covariances[:, 0, 0] + path.covariances[:, 1, 1] < SHARP**2
    teaching = sharp & path.trusted
    for floor in np.unique(path.floors[teaching]).tolist():
        grid = model.building.floors[floor].map
        touched = np.zeros(_tile_shape(grid), bool)
        tiles = np.zeros((*touched.shape, 2, TILE, TILE), np.uint32)  # untouched pages cost nothing
        for at in np.flatnonzero(teaching & (path.floors == floor)).tolist():
            trace(scans[at], path.poses[at], float(grid.resolution), tiles, touched)
        for row, column in np.argwhere(touched).tolist():
            tally.add(("rays", floor, row, column), tiles[row, column].copy())


def best_changes(
    start: GridModel, present: GridModel, tally: Tally, noise: float
) -> tuple[Ints, ...]:
    """`GridModel.changes`: those of `start`, brought up to date wherever rays have reached."""
    changes = []
    for number, floor in enumerate(start.revised_building().floors):
        tiles = {key[1:]: counts for key, counts in tally.of_kind("rays") if key[0] == number}
        pixels = _revise(floor.map, tiles, noise)
        rows, columns = np.nonzero(pixels != start.building.floors[number].map.pixels)
        found = np.column_stack([rows, columns, pixels[rows, columns]]).astype(np.int32)
        earlier = present.changes[number]
        changes.append(earlier if _settled(start.changes[number], earlier, found) else found)
    return tuple(changes)


def _tile_shape(grid: OccupancyMap) -> tuple[int, ...]:
    return tuple(-(-length // TILE) for length in grid.pixels.shape)


def _revise(grid: OccupancyMap, tiles: dict[tuple, Ints], noise: float) -> Ints:
    """The map's pixels as the rays have found them. Each tile is judged with a rim round it."""
    counts = np.zeros((2, *np.multiply(_tile_shape(grid), TILE)), np.uint32)
    for (row, column), tile in tiles.items():
        counts[:, row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE] = tile
    counts = counts[:, : grid.pixels.shape[0], : grid.pixels.shape[1]]
    pixels, near = grid.pixels.copy(), max(int(NEAR * noise / grid.resolution), 1)
    rim, least_hits = (REDRAWN + 1) * near, LEAST_HITS * max(noise / FINE_NOISE, 1) ** 2
    for corner in tiles:
        low = np.multiply(corner, TILE)
        wide = tuple(slice(max(at - rim, 0), at + TILE + rim) for at in low)
        inner = tuple(slice(min(at, rim), min(at, rim) + TILE) for at in low)
        part = OccupancyMap(grid.pixels[wide], grid.resolution, grid.origin)
        judged = _judge(part, counts[HITS][wide], counts[PASSES][wide], near, least_hits)
        pixels[wide][inner] = judged[inner]
    return pixels


def _judge(grid: OccupancyMap, hits: Ints, passes: Ints, near: int, least_hits: float) -> Ints:
    """Where the map is plainly wrong, draw it anew for a little way round; leave the rest."""
    from scipy.ndimage import maximum_filter, uniform_filter

    side = 2 * near + 1
    hits_near = np.rint(uniform_filter(hits, side, float, "constant") * side**2)
    passes_near = uniform_filter(passes, side, float, "constant") * side  # a ray crosses `side`
    crest = hits >= RIDGE * maximum_filter(hits, side)
    solid = crest & (hits > passes / 2) & (hits_near >= least_hits)
    clear = (passes > 2 * hits) & (passes_near > LEAST_PASSES)
    plainly_clear = clear & (hits_near <= STRAY_HITS * passes_near)
    wrong = (solid & ~maximum_filter(grid.occupied, side)) | (plainly_clear & grid.occupied)
    redrawn = maximum_filter(wrong, 2 * REDRAWN * near + 1)
    cleared = (plainly_clear | (redrawn & clear & ~crest)) & ~grid.free
    return np.select([redrawn & solid & ~grid.occupied, cleared], [OCCUPIED, FREE], grid.pixels)


def _settled(start: Ints, earlier: Ints, found: Ints) -> bool:
    """Whether the changes `found` are nearly the `earlier` ones, beside all since the `start`.

    New surfaces and cleared pixels are compared apart, because the latter are many more.
    """
    return all(
        _differing(earlier, found, value) <= SETTLED * _differing(start, found, value)
        for value in (OCCUPIED, FREE)
    )


def _differing(one: Ints, other: Ints, value: int) -> int:
    """How many pixels only one of two lists of changes sets to `value`."""
    as_one_number = (1 << 31, 1)  # times a row and a column
    these, those = (changes[changes[:, 2] == value, :2] @ as_one_number for changes in (one, other))
    return len(np.setxor1d(these, those))


@kernel(fastmath=True)
def trace(rays: Rays, pose: Floats, resolution: float, tiles: Ints, touched: Mask) -> None:
    """Add the rays from `pose` to `tiles`, (rows, columns, 2, TILE, TILE), and mark those touched.

    A ray with no return counts for nothing: it may have met a dark wall.
    """
    cos, sin = math.cos(pose[2]) / resolution, math.sin(pose[2]) / resolution
    u, v = pose[0] / resolution, pose[1] / resolution
    for ray in rays:
        if not ray[RETURNED] or ray[RANGE] > FARTHEST:
            continue
        du, dv = cos * ray[X] - sin * ray[Y], sin * ray[X] + cos * ray[Y]
        pixels = max(abs(du), abs(dv), 1.0)
        passes = int(pixels * (1 - SHORT / max(ray[RANGE], SHORT)))
        for number in range(passes + 1):
            share = number / pixels if number < passes else 1.0
            row, column = math.floor(v + share * dv), math.floor(u + share * du)
            up, right = row // TILE, column // TILE
            if 0 <= up < tiles.shape[0] and 0 <= right < tiles.shape[1]:
                kind = PASSES if number < passes else HITS
                tiles[up, right, kind, row % TILE, column % TILE] += 1
                touched[up, right] = True
