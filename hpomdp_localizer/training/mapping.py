"""Occupancy mapping with known poses, one visit at a time. A visit is one bag.

A surface has appeared where a visit's rays keep ending, clear of any that is known, and has gone
where they keep passing. A known surface that they end near stays exactly as it is, so the map
cannot drift. People leave no trace: more rays cross where they stood than ever hit them.
What has gone stays in the map for a planner until the robot drives there; see `traversal`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.view import RANGE, RETURNED, Rays, X, Y
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.maps import history
from hpomdp_localizer.maps.building import Building, Floor
from hpomdp_localizer.maps.history import CLEAR, LASTING, SOLID, UNSEEN, VISITS, History
from hpomdp_localizer.maps.occupancy import UNKNOWN
from hpomdp_localizer.training import traversal

TILE = 128  # pixels along a side
HITS, PASSES = range(2)
SHORT = 0.04  # metres before its end at which a ray stops counting as passing
FARTHEST = 10.0  # metres; the end of a longer ray is too uncertain
NEAR = 2.0  # times the range noise: evidence is pooled, and surfaces are the same, within this
LEAST_HITS = 5  # near a pixel, for a surface to appear there
FINE_NOISE = 0.037  # metres; a noisier sensor needs more hits, as any mean of its ranges does
LEAST_PASSES = 5  # for a pixel to be clear
RIDGE = 0.4  # of the hits of its most hit neighbour that a pixel needs, to keep surfaces thin
STRAY_HITS = 0.05  # for each pass, that a surface which has gone may still get
NEW_FLOOR = 0.1  # square metres that are worth dividing a floor again
_MOST = np.iinfo(np.uint16).max


@dataclass(frozen=True)
class TileCounts:
    """The counts of one tile, (kinds, TILE, TILE), on each of the last VISITS that reached it.

    Those of rays are HITS and PASSES. The robot's path has one kind, which is 0 off the path.
    """

    by_visit: dict[int, Ints]

    def __add__(self, other: TileCounts) -> TileCounts:
        total = self.by_visit | other.by_visit
        for visit in self.by_visit.keys() & other.by_visit.keys():
            total[visit] = _short(self.by_visit[visit].astype(np.uint32) + other.by_visit[visit])
        return TileCounts({visit: total[visit] for visit in sorted(total)[-VISITS:]})


Tiles = dict[tuple, TileCounts]  # by the pixel of their corner


def count_rays(
    tally: Tally, visit: int, floor: int, resolution: float, poses: Floats, scans: Sequence[Rays]
) -> None:
    """Add the `scans` from `poses`, in the grid frame, to each tile they reach, mapped or not."""
    side = TILE * resolution
    low, high = (poses[:, :2].min(axis=0) - FARTHEST) // side, poses[:, :2].max(axis=0) + FARTHEST
    touched = np.zeros((high // side - low + 1)[::-1].astype(int), bool)
    tiles = np.zeros((*touched.shape, 2, TILE, TILE), np.uint32)  # untouched pages cost nothing
    for pose, rays in zip(poses - (*low * side, 0), scans, strict=True):
        trace(rays, pose, resolution, tiles, touched)
    for row, column in np.argwhere(touched).tolist():
        key = "rays", floor, row + int(low[1]), column + int(low[0])
        tally.add(key, TileCounts({visit: _short(tiles[row, column])}))


def count_path(
    tally: Tally, visit: int, floor: int, resolution: float, starts: Floats, ends: Floats
) -> None:
    """Add the legs that the robot drove, between points of the grid frame, to their tiles."""
    corners, pixels = np.divmod(traversal.path_pixels(starts / resolution, ends / resolution), TILE)
    low = corners.min(axis=0)
    touched = np.zeros(corners.max(axis=0) - low + 1, bool)
    tiles = np.zeros((*touched.shape, 1, TILE, TILE), np.uint16)
    rows, columns = (corners - low).T
    touched[rows, columns] = tiles[rows, columns, 0, pixels[:, 0], pixels[:, 1]] = True
    for row, column in np.argwhere(touched).tolist():
        key = "driven", floor, row + int(low[0]), column + int(low[1])
        tally.add(key, TileCounts({visit: tiles[row, column].copy()}))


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


def revised(
    start: Building, histories: Sequence[History], counted_on: Building, tally: Tally, noise: float
) -> tuple[Building, list[History]]:
    """The maps and histories of `start` after the visits, whose rays were `counted_on` others."""
    floors, after = list(start.floors), list(histories)
    for number, floor in enumerate(start.floors):
        origin = counted_on.floors[number].map.origin
        shift = np.rint(floor.map.to_pixels(np.array(origin[:2]))[::-1]).astype(int)
        tiles, driven = (
            {
                tuple(np.multiply(corner, TILE) + shift): counts
                for (on, *corner), counts in tally.of_kind(kind)
                if on == number
            }
            for kind in ("rays", "driven")
        )
        if tiles:
            before = histories[number]
            floors[number], after[number] = _revised_floor(floor, before, tiles, driven, noise)
    return replace(start, floors=tuple(floors)), after


def _revised_floor(
    floor: Floor, before: History, tiles: Tiles, driven: Tiles, noise: float
) -> tuple[Floor, History]:
    """The work is done on a map that holds all the `tiles` of rays, and all those `driven` on."""
    shape, corners = np.array(floor.map.pixels.shape), np.array([*tiles, *driven])
    near = max(int(NEAR * noise / floor.map.resolution), 1)
    least_hits, rim = LEAST_HITS * max(noise / FINE_NOISE, 1) ** 2, 2 * near + 1
    low = np.minimum(corners.min(axis=0) - rim, 0)
    wide = _cut(floor, low, np.maximum(corners.max(axis=0) + TILE + rim, shape)).map
    image = history.unfolded(wide, before - (*low, 0))
    traversals = np.zeros(image.shape, np.uint8)
    if floor.traversals is not None:
        traversals = _window(floor.traversals, low, image.shape, 0)
    for visit in sorted({visit for tile in tiles.values() for visit in tile.by_visit}):
        counts, seen = _mosaic(tiles, visit, low, (2, *image.shape)), np.zeros_like(image)
        for corner in (corner for corner, tile in tiles.items() if visit in tile.by_visit):
            rows, columns = _square(corner - low, rim)
            hits, passes = counts[:, rows, columns]
            judged = _seen(image[rows, columns] & 3, hits, passes, near, least_hits)
            seen[_square(corner - low)] = judged[rim:-rim, rim:-rim]
        image = history.after_visit(image, seen)
        path = _mosaic(driven, visit, low, (1, *image.shape))[0] > 0
        traversals += traversal.traversed(wide, image & 3, seen, path, FARTHEST)
        traversals[wide.free | (traversals > LASTING)] = LASTING
        wide = history.with_lasting_changes(wide, history.folded(wide, image), traversals)

    # The map grows by whole metres, so that its cells and patches lie as they did.
    pixels = np.argwhere(image) + low
    metre = max(round(1 / wide.resolution), 1)
    first = pixels.min(axis=0, initial=0) // metre * metre
    grown = _cut(floor, first, np.maximum(pixels.max(axis=0) + 1, shape))
    served = _window(wide.pixels, first - low, grown.labels.shape, UNKNOWN)
    traversals = _window(traversals, first - low, served.shape, 0)
    grown = replace(grown, map=replace(grown.map, pixels=served), traversals=traversals)
    after = history.folded(grown.map, _window(image, first - low, served.shape, 0))
    now = history.as_last_seen(grown.map, after)
    was_free = _window(history.as_last_seen(floor.map, before).free, first, served.shape, False)
    if (now.free & ~was_free & (grown.labels < 0)).sum() * now.resolution**2 >= NEW_FLOOR:
        from hpomdp_localizer.maps.places.growing import with_new_floor

        grown = with_new_floor(grown, now)
    return grown, after


def _seen(known: Ints, hits: Ints, passes: Ints, near: int, least_hits: float) -> Ints:
    """The state in which one visit saw each pixel, given the state that was `known` before."""
    from scipy.ndimage import label, maximum_filter, minimum_filter, uniform_filter

    side = 2 * near + 1
    hits_near = np.rint(uniform_filter(hits, side, float, "constant") * side**2)
    passes_near = uniform_filter(passes, side, float, "constant") * side  # a ray crosses `side`
    empty = (passes / 2 > hits) & (passes_near > LEAST_PASSES)
    plainly_empty = empty & (hits_near <= STRAY_HITS * passes_near)
    gone = plainly_empty & (minimum_filter(passes, 3) > 0)  # and not only grazed
    stays = (known == SOLID) & ~gone
    crest = (hits >= RIDGE * maximum_filter(hits, side)) & ~empty & (hits > passes / 2)
    by_wall = maximum_filter(stays, side)
    likely = crest & (hits_near >= least_hits / 3) & ~by_wall
    things, _ = label(maximum_filter(likely, side))  # hysteresis, as in Canny's edge detector
    appeared = likely & np.isin(things, things[likely & (hits_near >= least_hits)])
    closed = minimum_filter(maximum_filter(appeared | stays, 3), 3)  # pinholes and joints
    appeared |= closed & maximum_filter(appeared, 3) & ~stays & ~plainly_empty
    solid = appeared | (stays & (hits_near > STRAY_HITS * passes_near + 1))
    clear = np.select(
        [known == SOLID, known == CLEAR], [gone, empty], empty & ~by_wall | plainly_empty
    )
    return np.select([solid, clear], [SOLID, CLEAR], UNSEEN)


def _cut(floor: Floor, low: Ints, high: Ints) -> Floor:
    """The rows and columns from `low` to `high` of a floor, which may reach beyond its map."""
    grid, shape = floor.map, high - low
    origin = grid.origin.compose(Pose(*(low[::-1] * grid.resolution).tolist()))
    origin = origin if low.any() else grid.origin
    grid = replace(grid, pixels=_window(grid.pixels, low, shape, UNKNOWN), origin=origin)
    return replace(floor, map=grid, labels=_window(floor.labels, low, shape, -1))


def _window(image: np.ndarray, low: Ints, shape: Sequence[int] | Ints, fill: int) -> np.ndarray:
    """A copy of the part of `image` that starts at `low`, with `fill` beyond its edges."""
    before, after = np.maximum(-low, 0), np.maximum(low + shape - image.shape, 0)
    padded = np.pad(image, np.column_stack([before, after]), constant_values=fill)
    row, column = low + before
    return padded[row : row + shape[0], column : column + shape[1]].copy()


def _mosaic(tiles: Tiles, visit: int, low: Ints, shape: tuple[int, ...]) -> Ints:
    """One visit's counts as an image of `shape`, (kinds, rows, columns), that starts at `low`."""
    counts = np.zeros(shape, np.uint16)
    for corner, tile in tiles.items():
        rows, columns = _square(corner - low)
        counts[:, rows, columns] = tile.by_visit.get(visit, 0)
    return counts


def _square(corner: Ints, rim: int = 0) -> tuple[slice, slice]:
    row, column = corner
    return slice(row - rim, row + TILE + rim), slice(column - rim, column + TILE + rim)


def _short(counts: Ints) -> Ints:
    """As 16 bits. A pixel with more has its hits and passes cut in proportion."""
    if counts.max() > _MOST:
        return (counts / np.maximum(counts.max(axis=0) / _MOST, 1)).astype(np.uint16)
    return counts.astype(np.uint16)
