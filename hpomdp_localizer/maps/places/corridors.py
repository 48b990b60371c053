"""Cutting sprawling regions into halls and straight corridors, and telling corridors from rooms."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from skimage.draw import polygon
from skimage.measure import label
from skimage.morphology import skeletonize

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.maps.places.regions import (
    Opening,
    Shape,
    find_openings,
    flooded,
    measure,
    merge,
)
from hpomdp_localizer.maps.places.runs import straight_runs
from hpomdp_localizer.maps.places.space import FloorSpace

_WIDEST_CORRIDOR = 4.6  # metres; anything wider is a hall
_BENT, _CONVEX = 0.75, 0.8  # bounds on `Shape.fill`
_LARGE = 80.0  # square metres; in a smaller convex region, what obstructs is furniture
_SCRAP_AREA, _SCRAP_WIDTH = 5.0, 1.25  # square metres, and metres
_SPACING = 0.3  # metres between the points of a centre line


def split_corridors(regions: Ints, clearance: Floats, space: FloorSpace) -> Ints:
    """Cut up the regions that no door divides and that a person would still not call one place."""
    regions, step = regions.copy(), space.step
    shapes = measure(regions, clearance, step)
    count = len(shapes)
    for region, box in enumerate(ndimage.find_objects(regions + 1)):
        if _sprawls(shapes[region]):
            corner = space.offset + [side.start for side in box]
            parts = _parts(regions[box] == region, clearance[box], step, corner)
            regions[box][parts > 0] = parts[parts > 0] + count - 1  # part 0 keeps the old number
            count += int(parts.max())
    return merge(regions, clearance, step, _in_line)


def find_corridors(regions: Ints, clearance: Floats, step: float) -> list[bool]:
    """Whether each region is a corridor."""
    shapes = measure(regions, clearance, step)
    exits: list[list[Opening]] = [[] for _ in shapes]
    for opening in find_openings(regions, clearance, step):
        for region in opening.regions:
            exits[region].append(opening)
    return list(map(_is_corridor, shapes, exits))


def _sprawls(shape: Shape) -> bool:
    length, width = shape.sides
    walled_within = shape.area > _LARGE and 2 * shape.clearance < 0.75 * width
    return walled_within or (shape.fill < _BENT and length > _WIDEST_CORRIDOR)


def _parts(inside: Mask, clearance: Floats, step: float, corner: Ints) -> Ints:
    """One region as its halls, its straight runs, and the rooms that open wide off those.

    Runs are sought in the map frame, where the image starts at `corner`, so that they do not change
    with the far ends of the region.
    """
    halls = _halls(inside, clearance, step)
    markers, count = ndimage.label(halls)
    centre_line = np.argwhere(skeletonize(inside & (clearance > 0.25)) & ~halls)
    _, spaced = np.unique((centre_line + corner) * step // _SPACING, axis=0, return_index=True)
    points = centre_line[spaced]
    for corners in straight_runs((points + corner) * step, clearance[tuple(points.T)]):
        count += 1
        rows, columns = (corners / step - corner).T
        run = polygon(rows, columns, inside.shape)
        markers[run] = np.where(inside[run] & (markers[run] == 0), count, markers[run])
    rest, _ = ndimage.label(inside & (markers == 0))
    apart = (rest > 0) & ~np.isin(rest, np.unique(rest[ndimage.maximum_filter(halls, 3)]))
    markers[apart] = rest[apart] + count
    parts = label(flooded(clearance, markers, inside, corner), connectivity=1) - 1
    return merge(parts, clearance, step, _scrap)


def _halls(inside: Mask, clearance: Floats, step: float) -> Mask:
    """The floor that a disc wider than any corridor sweeps, and most of the corners it misses."""
    radius = _WIDEST_CORRIDOR / 2
    cores = inside & (clearance > radius)
    if not cores.any():
        return cores
    return inside & (ndimage.distance_transform_edt(~cores) * step < 1.3 * radius)


def _scrap(one: Shape, other: Shape, opening: Opening) -> bool:
    """Whether the smaller is tiny, or a sliver that lies open along the other's side."""
    smaller = one if one.area < other.area else other
    sliver = smaller.breadth < min(_SCRAP_WIDTH, 1.3 * opening.clearance)
    return smaller.area < _SCRAP_AREA or sliver


def _in_line(one: Shape, other: Shape, opening: Opening) -> bool:
    """Whether the two make one convex place, open between them over most of its width."""
    joined = one.joined(other)
    return joined.fill > _CONVEX and 2 * opening.clearance > 0.6 * joined.sides[1]


def _is_corridor(shape: Shape, exits: list[Opening]) -> bool:
    """The more a place leads somewhere, the less slender it has to be."""
    width = min(shape.breadth, 2 * shape.clearance)
    open_ends = sum(2 * opening.clearance > 0.8 * width for opening in exits)
    slenderness = 1.5 if open_ends > 1 else 3 if len(exits) > 1 else 6
    return width <= _WIDEST_CORRIDOR and shape.sides[0] > slenderness * width
