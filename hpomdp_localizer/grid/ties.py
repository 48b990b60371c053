"""Keeping rivals even when nothing real tells them apart.

Where the lattice happens to lie changes a view's log-likelihood by some tenths of a nat. Over a
long drive that would add up to certainty between two corridors that look the same. So, within
INDIFFERENCE, a step's evidence between separate hills of the belief counts only as far as the
best-fitting poses of the two bear it out, in which the lattice has no part.
"""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.compiling import RangeLookup
from hpomdp_localizer.grid.lattice import HEADINGS, Lattice
from hpomdp_localizer.grid.matching import fitted_log_densities
from hpomdp_localizer.grid.view import View

INDIFFERENCE = 1.0  # nats
SLIGHT = 0.15  # nats for each independent ray: between two such poses, the fit's or the map's error
MOST_CELLS = 4000  # a belief wider than this is far from certain of anything
CLUSTER = 6  # cells
SECTORS = 8  # of heading; a hill is made of patches, each one sector of one cell
_WIDTH = HEADINGS // SECTORS


@kernel
def _one_cluster(leaves: Ints, sites: Ints) -> bool:
    """Whether all `leaves` are within a few cells and a sector of the first, as when tracking."""
    first = leaves[0] // HEADINGS
    for leaf in leaves:
        cell, turn = leaf // HEADINGS, (leaf - leaves[0] + _WIDTH) % HEADINGS
        away = max(abs(sites[cell, 1] - sites[first, 1]), abs(sites[cell, 2] - sites[first, 2]))
        if sites[cell, 0] != sites[first, 0] or away > CLUSTER or turn > 2 * _WIDTH:
            return False
    return True


@kernel(fastmath=True)
def _hills(cells: Ints, rows: Floats, lattice: Lattice, slots: Ints) -> tuple[Floats, Ints]:
    """Each patch's probability, and the peak that is reached from it by climbing."""
    cell_at, sites, _ = lattice
    heights = np.zeros(len(cells) * SECTORS)
    for patch in range(len(heights)):
        height, first = np.float32(0), np.uint64(patch % SECTORS * _WIDTH)
        for heading in range(np.uint64(_WIDTH)):
            height += rows[patch // SECTORS, first + heading]
        heights[patch] = height
    uphill = np.arange(len(heights))
    for slot in range(len(cells)):
        floor, row, column = sites[cells[slot], 0], sites[cells[slot], 1], sites[cells[slot], 2]
        for near_row in range(max(row - 1, 0), min(row + 2, cell_at.shape[1])):
            for near_column in range(max(column - 1, 0), min(column + 2, cell_at.shape[2])):
                near = cell_at[floor, near_row, near_column]
                if near < 0 or slots[near] < 0:
                    continue
                for sector in range(SECTORS):
                    patch = slot * SECTORS + sector
                    for turn in range(-1, 2 if heights[patch] > 0 else -1):
                        other = slots[near] * SECTORS + (sector + turn) % SECTORS
                        if heights[other] > heights[uphill[patch]]:
                            uphill[patch] = other
    for patch in range(len(uphill)):
        while uphill[uphill[patch]] != uphill[patch]:
            uphill[patch] = uphill[uphill[patch]]
    return heights, uphill


@kernel(fastmath=True)
def even_out(
    cells: Ints,
    rows: Floats,
    slots: Ints,
    lattice: Lattice,
    leaves: Ints,
    priors: Floats,
    log_likelihoods: Floats,
    view: View,
    sensor: tuple[Floats, Floats, RangeLookup],
    indifference: float,
    slight: float,
) -> None:
    """Shift the `log_likelihoods` of `leaves`, so that the lattice favours no hill.

    `cells`, `rows` and `slots` are the predicted belief, as `transitions.Rows`. `sensor` is the
    model's range noise, clutter and lookup.
    """
    if _one_cluster(leaves, lattice.sites):
        return
    for slot in range(len(cells)):
        slots[cells[slot]] = slot
    heights, peaks = _hills(cells, rows, lattice, slots)
    before, after = np.zeros(len(peaks)), np.zeros(len(peaks))
    for patch in range(len(peaks)):
        before[peaks[patch]] += heights[patch]
    hills, leader, top = np.empty(len(leaves), np.int64), 0, log_likelihoods.max()
    tops, highest = np.zeros(len(peaks), np.int32), np.zeros(len(peaks))
    for at in range(len(leaves)):
        hill = peaks[slots[leaves[at] // HEADINGS] * SECTORS + leaves[at] % HEADINGS // _WIDTH]
        hills[at] = hill
        joint = priors[at] * math.exp(log_likelihoods[at] - top)
        after[hill] += joint
        if joint > highest[hill]:
            tops[hill], highest[hill] = leaves[at], joint
        leader = hill if after[hill] > after[leader] else leader
    live, (noises, clutters, lookup) = np.flatnonzero(after), sensor
    fits, shifts = np.zeros(len(peaks)), np.zeros(len(peaks))
    densities = fitted_log_densities(tops[live], view.rays, noises, clutters, lattice, lookup)
    for at, hill in enumerate(live):
        fits[hill] = view.weight * densities[at]
    for hill in live:
        lead = math.log(after[leader] / before[leader] * before[hill] / after[hill])
        real = fits[leader] - fits[hill]
        real -= min(max(real, -slight), slight)
        real = min(max(real, min(lead, 0.0)), max(lead, 0.0))
        shifts[hill] = min(max(lead - real, -indifference), indifference)
    for at in range(len(leaves)):
        log_likelihoods[at] += shifts[hills[at]]
    for slot in range(len(cells)):
        slots[cells[slot]] = -1
