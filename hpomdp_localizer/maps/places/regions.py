"""Regions of floor space, the openings between them, and merging them by rules.

An image of regions holds each square's region, numbered from 0 without gaps, or -1.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from skimage.segmentation import watershed

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.maps.places.borders import find_borders

_LOOK = (0.5, 1.0, 1.5)  # metres before and behind an opening at which the floor is measured
_WAYS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(12) * np.pi / 12])


class Shape(NamedTuple):
    """A region's size and spread, in metres."""

    area: float
    clearance: float  # the largest in it
    moments: Floats  # (5,) the integrals of x, y, xx, xy and yy over it

    def joined(self, other: Shape) -> Shape:
        """The shape of both regions together."""
        clearance = max(self.clearance, other.clearance)
        return Shape(self.area + other.area, clearance, self.moments + other.moments)

    @property
    def sides(self) -> tuple[float, float]:
        """Length and width of the rectangle that has the same spread."""
        x, y, xx, xy, yy = (self.moments / self.area).tolist()
        xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
        mean, excess = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
        return math.sqrt(12 * max(mean + excess, 0)), math.sqrt(12 * max(mean - excess, 0))

    @property
    def breadth(self) -> float:
        """Its mean width along that length."""
        return self.area / max(self.sides[0], math.sqrt(self.area))

    @property
    def fill(self) -> float:
        """The share of that rectangle that it covers: near 1 if convex, and low if bent."""
        return self.area / max(math.prod(self.sides), self.area)


class Opening(NamedTuple):
    """The widest way from one region into another."""

    regions: tuple[int, int]
    clearance: float  # metres; half its width
    widening: float  # how many times wider the floor gets on both sides; 1 along a corridor


Rule = Callable[[Shape, Shape, Opening], bool]


def flooded(clearance: Floats, markers: Ints, inside: Mask, corner: Ints) -> Ints:
    """The watershed from `markers`, on an image that starts at the map frame's square `corner`.

    Ties go by where a square lies. Left to the order of a heap, they would turn on distant edits.
    """
    rows, columns = (np.arange(n) + at for n, at in zip(inside.shape, corner, strict=True))
    ties = (0.7548777 * rows[:, None] + 0.5698403 * columns) % 1  # Roberts's R2 sequence
    return watershed(1e-6 * ties - clearance, markers, mask=inside)


def measure(regions: Ints, clearance: Floats, step: float) -> list[Shape]:
    """The shape of each region of an image whose squares are `step` metres wide."""
    squares = np.nonzero(regions >= 0)
    owners, y, x = regions[squares], squares[0] * step, squares[1] * step
    areas = np.bincount(owners) * step**2
    peaks = np.zeros(len(areas), clearance.dtype)
    np.maximum.at(peaks, owners, clearance[squares])
    moments = np.column_stack([np.bincount(owners, term) for term in (x, y, x * x, x * y, y * y)])
    return list(map(Shape, areas.tolist(), peaks.tolist(), moments * step**2))


def find_openings(regions: Ints, clearance: Floats, step: float) -> list[Opening]:
    """One opening for every two regions that touch, the widest first."""
    pairs, sides = find_borders(regions)
    squares = np.take_along_axis(sides, clearance.ravel()[sides].argmin(axis=1)[:, None], 1)[:, 0]
    widths = clearance.ravel()[squares]
    widest_first = np.argsort(-widths, kind="stable")
    _, firsts = np.unique(pairs[widest_first] @ (regions.size, 1), return_index=True)
    chosen = widest_first[np.sort(firsts)]
    widenings = _clearance_on_both_sides(clearance, squares[chosen], step) / widths[chosen]
    columns = map(tuple, pairs[chosen].tolist()), widths[chosen].tolist(), widenings.tolist()
    return list(map(Opening, *columns))


def merge(regions: Ints, clearance: Floats, step: float, *rules: Rule) -> Ints:
    """Join the neighbours for which a rule holds, at the widest openings first, rule by rule."""
    shapes = measure(regions, clearance, step)
    openings = find_openings(regions, clearance, step)
    groups = DisjointSet(range(len(shapes)))
    for rule in rules:
        for opening in openings:
            one, other = (groups[region] for region in opening.regions)
            if one != other and rule(shapes[one], shapes[other], opening):
                groups.merge(one, other)
                shapes[groups[one]] = shapes[one].joined(shapes[other])
    _, numbers = np.unique([groups[region] for region in range(len(shapes))], return_inverse=True)
    return np.append(numbers, -1).astype(np.int32)[regions]


def _clearance_on_both_sides(clearance: Floats, squares: Ints, step: float) -> Floats:
    """(squares,) the most clearance found at two points that lie opposite around each square."""
    offsets = np.rint(np.concatenate([_WAYS * metres / step for metres in _LOOK])).astype(int)
    centres = np.column_stack(np.unravel_index(squares, clearance.shape))[:, None]
    points = np.clip([centres + offsets, centres - offsets], 0, np.subtract(clearance.shape, 1))
    return clearance[points[..., 0], points[..., 1]].min(axis=0).max(axis=1)
