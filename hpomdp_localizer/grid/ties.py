"""Keeping rivals even when nothing real tells them apart.

Where the lattice happens to lie changes a view's log-likelihood by some tenths of a nat. Over a
long drive that would add up to certainty between two corridors that look the same. So a step's
evidence between separate hills of the belief counts only by what it exceeds an INDIFFERENCE.
"""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.lattice import HEADINGS, Lattice

INDIFFERENCE = 0.2  # nats for each independent ray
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
    indifference: float,
) -> None:
    """Shift the `log_likelihoods` of `leaves`, so that no hill gains a little on the leader.

    `cells`, `rows` and `slots` are the predicted belief, as `transitions.Rows`.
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
    for at in range(len(leaves)):
        hill = peaks[slots[leaves[at] // HEADINGS] * SECTORS + leaves[at] % HEADINGS // _WIDTH]
        hills[at] = hill
        after[hill] += priors[at] * math.exp(log_likelihoods[at] - top)
        leader = hill if after[hill] > after[leader] else leader
    for at in range(len(leaves)):
        if after[hills[at]] > 0:
            lead = after[leader] / before[leader] * before[hills[at]] / after[hills[at]]
            log_likelihoods[at] += min(max(math.log(lead), -indifference), indifference)
    for slot in range(len(cells)):
        slots[cells[slot]] = -1
