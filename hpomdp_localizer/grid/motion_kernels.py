"""Kernels that move probability over the lattice: a shift along each heading, then a turn.

Both run backwards as their own transposes, and with `best` keep the likeliest way, not the sum.
"""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, HEADINGS, Lattice
from hpomdp_localizer.grid.motion import MISHAP_NOISE, MISHAP_PROBABILITY, REVERSAL_PROBABILITY

NARROWEST = 0.42  # cells or headings: the least deviation that a kernel has
TAILS = 3.0  # deviations at which a Gaussian is cut off
WIDEST = 12.0  # cells; a step vaguer than this is as good as being carried off


@kernel(fastmath=True)
def _sample_gaussian(mean: float, deviation: float, weights: Floats) -> int:
    """Fill `weights` with a Gaussian at consecutive integers, and return the first of them.

    Samples of a narrow one lean to the nearest integer; a tilt gives them their mean back, so that
    motion smaller than a cell or a heading is not lost.
    """
    first = math.floor(mean + 1 - len(weights) / 2)
    total = lean = square = 0.0
    for at in range(len(weights)):
        off = first + at - mean
        weights[at] = weight = math.exp(-0.5 * (off / deviation) ** 2)
        total, lean, square = total + weight, lean + weight * off, square + weight * off * off
    tilt = -lean / square
    for at in range(len(weights)):
        weights[at] *= max(1 + tilt * (first + at - mean), 0.0) / (total + tilt * lean)
    return first


@kernel(fastmath=True)
def shift(
    leaves: Ints,
    values: Floats,
    x: float,
    y: float,
    deviation: float,
    lattice: Lattice,
    passable: Floats,
    slots: Ints,
    negligible: float,
    backwards: bool,
    best: bool,
) -> tuple[Ints, Floats]:
    """Move each leaf's value by (x, y) metres, as seen along its heading.

    Returns the cells reached and their values, (cells, HEADINGS). A value that enters another
    place is scaled by `passable` of the cell it enters; one that leaves the lattice, or falls
    under `negligible`, is lost. `slots` is scratch, -1 for every cell, and is left so.
    """
    cell_at, sites, places = lattice
    way = -1 if backwards else 1
    cells = np.empty(min(len(sites), 256 + len(leaves) // 8), np.int32)
    rows = np.zeros((len(cells), HEADINGS), np.float32)
    count = 0
    for share, noise, direction in (
        (1 - MISHAP_PROBABILITY - REVERSAL_PROBABILITY, 1.0, 1.0),
        (MISHAP_PROBABILITY, MISHAP_NOISE, 1.0),
        (REVERSAL_PROBABILITY, 1.0, -1.0),
    ):
        spread = min(math.hypot(noise * deviation / CELL_SIZE, NARROWEST), WIDEST)
        width = math.ceil(2 * TAILS * spread)
        stencils = np.empty((HEADINGS, 2, width), np.float32)
        corners = np.empty((HEADINGS, 2), np.int64)
        sampled = np.zeros(HEADINGS, np.bool_)
        for at in range(len(leaves)):
            value = values[at] * share
            if value <= negligible:
                continue
            source, heading = leaves[at] // HEADINGS, leaves[at] % HEADINGS
            if not sampled[heading]:
                cos = math.cos(heading * HEADING_STEP) * direction / CELL_SIZE
                sin = math.sin(heading * HEADING_STEP) * direction / CELL_SIZE
                for axis, mean in enumerate((sin * x + cos * y, cos * x - sin * y)):
                    corners[heading, axis] = _sample_gaussian(mean, spread, stencils[heading, axis])
                sampled[heading] = True
            if count + width * width > len(cells) and len(cells) < len(sites):
                size = min(len(sites), 2 * (count + width * width))
                cells = np.concatenate((cells, np.empty(size - len(cells), np.int32)))
                rows = np.concatenate((rows, np.zeros((size - len(rows), HEADINGS), np.float32)))
            for up in range(width):
                row = sites[source, 1] + way * (corners[heading, 0] + up)
                share_of_row = value * stencils[heading, 0, up]
                if share_of_row <= negligible or not 0 <= row < cell_at.shape[1]:
                    continue
                for right in range(width):
                    column = sites[source, 2] + way * (corners[heading, 1] + right)
                    moved = share_of_row * stencils[heading, 1, right]
                    if moved <= negligible or not 0 <= column < cell_at.shape[2]:
                        continue
                    target = cell_at[sites[source, 0], row, column]
                    if target < 0:
                        continue
                    if places[target] != places[source]:
                        moved *= passable[source if backwards else target]
                    if slots[target] < 0:
                        slots[target], cells[count] = count, target
                        count += 1
                    there = rows[slots[target], heading]
                    rows[slots[target], heading] = max(there, moved) if best else there + moved
    for slot in range(count):
        slots[cells[slot]] = -1
    return cells[:count], rows[:count]


@kernel(fastmath=True)
def turn(rows: Floats, yaw: float, deviation: float, backwards: bool, best: bool) -> None:
    """Turn the values in `rows`, (cells, HEADINGS), by `yaw` radians, in place."""
    way = -1 if backwards else 1
    kernel = np.zeros(2 * HEADINGS, np.float32)  # twice round, so that a rotation is a slice
    for share, noise in ((1 - MISHAP_PROBABILITY, 1.0), (MISHAP_PROBABILITY, MISHAP_NOISE)):
        spread = min(math.hypot(noise * deviation / HEADING_STEP, NARROWEST), HEADINGS)
        weights = np.empty(math.ceil(2 * (TAILS + 1) * spread), np.float32)
        first = _sample_gaussian(yaw / HEADING_STEP, spread, weights)
        for at in range(len(weights)):
            heading = way * (first + at) % HEADINGS
            kernel[heading] += share * weights[at]
            kernel[heading + HEADINGS] = kernel[heading]
    before = np.zeros(HEADINGS, np.float32)
    for slot in range(len(rows)):
        for heading in range(HEADINGS):
            before[heading] += rows[slot, heading]
    sources = np.flatnonzero(before)  # while tracking, a few of the headings
    for slot in range(len(rows)):
        for heading in range(HEADINGS):
            before[heading], rows[slot, heading] = rows[slot, heading], 0.0
        for source in sources:
            value, start = before[source], np.uint64(HEADINGS - source)
            if value == 0:
                continue
            for heading in range(np.uint64(HEADINGS)):
                there, moved = rows[slot, heading], value * kernel[start + heading]
                rows[slot, heading] = max(there, moved) if best else there + moved
