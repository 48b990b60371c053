"""The straight runs in the centre line of a network of corridors."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints

_BAND = 1.0  # metres across which the points of one line may scatter
_GAP = 1.5  # metres without a point that end a line
_SHORTEST = 4.0  # metres of centre line
_SLENDER = 3.0  # a run is at least this many times longer than wide
_FRESH = 0.6  # the share of a line's points that no longer run may have taken
_SLACK = 0.15  # metres by which a run reaches into its walls


def straight_runs(points: Floats, clearances: Floats) -> Iterator[Floats]:
    """The corners (4, 2) of each run, the longest first, from points (n, 2) of the centre line.

    Taking the longest first lets a main corridor keep its junctions. All in metres.
    """
    untaken = np.ones(len(points), bool)
    for line in _lines(points):
        if untaken[line].mean() < _FRESH:
            continue
        centre = points[line].mean(axis=0)
        _, axes = np.linalg.eigh(np.cov(points[line].T))
        across, along = ((points - centre) @ axes).T
        half = np.median(clearances[line]) + _SLACK
        first, last = along[line].min() - half, along[line].max() + half
        if last - first >= _SLENDER * 2 * half:
            untaken &= (np.abs(across) > half) | (along < first) | (along > last)
            corners = np.array([(-half, first), (half, first), (half, last), (-half, last)])
            yield centre + corners @ axes.T


def _lines(points: Floats) -> list[Ints]:
    """The unbroken rows of points in every direction, the longest first. They overlap."""
    if len(points) < _SHORTEST / _GAP:
        return []
    lines: list[tuple[float, Ints]] = []
    for degrees in range(180):
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        along = points @ (cos, sin)
        # Each direction shifts its bands, so that no line lies on a band's edge in all of them.
        band = np.floor(points @ (-sin, cos) / _BAND + 0.618 * degrees)
        order = np.lexsort((along, band))
        breaks = np.flatnonzero((np.diff(band[order]) != 0) | (np.diff(along[order]) > _GAP)) + 1
        starts, stops = np.append(0, breaks), np.append(breaks, len(points))
        lengths = along[order[stops - 1]] - along[order[starts]]
        for line in np.flatnonzero(lengths > _SHORTEST):
            lines.append((lengths[line], order[starts[line] : stops[line]]))
    return [line for _, line in sorted(lines, key=lambda pair: -pair[0])]
