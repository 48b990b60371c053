"""The modes of a belief: the separate poses that the robot may have."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, HEADINGS, Lattice
from hpomdp_localizer.grid.steps import GridBelief

RADIUS = 0.65  # metres from a mode's pose within which leaves belong to it
ARC = math.radians(16)  # and likewise in heading


class Mode(NamedTuple):
    """A cluster of leaves, in the grid frame of its floor."""

    probability: float
    cell: int  # that of its likeliest leaf
    pose: Floats  # (3,) the mean
    covariance: Floats  # (3, 3)
    ridge: Floats  # (3, 3) what the rest of its place, facing the same way, adds to that


def leading_modes(belief: GridBelief, lattice: Lattice, count: int) -> list[Mode]:
    """Up to `count` modes, likeliest first."""
    if not len(belief.leaves):
        return [_vague_mode(belief, lattice)]
    unclaimed = belief.probabilities.copy()
    modes: list[Mode] = []
    left = 1.0
    # A broad mode may outweigh one with a higher peak, so look at a few more than are wanted.
    while len(modes) < count + 4:
        mode = Mode(*_claim(belief.leaves, unclaimed, lattice))
        if mode.probability <= 0:
            break
        modes = sorted([*modes, mode], key=lambda found: -found.probability)
        left -= mode.probability
        if len(modes) >= count and modes[count - 1].probability >= left:
            break
    return modes[:count]


def _vague_mode(belief: GridBelief, lattice: Lattice) -> Mode:
    """Before any evidence: the middle of the likeliest place, and as wide as its floor."""
    assert belief.spread is not None
    cells = np.flatnonzero(lattice.places == belief.spread.argmax())
    cell = int(cells[len(cells) // 2])
    _, rows, columns = lattice.cell_at.shape
    extent = np.array([columns * CELL_SIZE, rows * CELL_SIZE, math.pi])
    pose = np.append(lattice.centres(np.array([cell])), 0.0)
    return Mode(0.0, cell, pose, np.zeros((3, 3)), np.diag(extent**2 / 3))


@kernel(fastmath=True)
def _claim(
    leaves: Ints, unclaimed: Floats, lattice: Lattice
) -> tuple[float, int, Floats, Floats, Floats]:
    """The fields of the mode round the highest peak of `unclaimed`, which is zeroed there."""
    _, sites, places = lattice
    peak = leaves[np.argmax(unclaimed)]
    home = peak // HEADINGS
    pose, off, mean = np.empty(3), np.empty(3), np.zeros(3)
    pose[0], pose[1] = (sites[home, 2] + 0.5) * CELL_SIZE, (sites[home, 1] + 0.5) * CELL_SIZE
    pose[2] = peak % HEADINGS * HEADING_STEP
    covariance, ridge = np.zeros((3, 3)), np.zeros((3, 3))
    kin, count = np.empty(len(leaves), np.int32), 0  # the leaves that may have a part in it
    for at in range(len(leaves)):
        cell = np.uint32(leaves[at]) // np.uint32(HEADINGS)
        away = max(abs(sites[cell, 1] - sites[home, 1]), abs(sites[cell, 2] - sites[home, 2]))
        kin[count] = at
        count += (away <= 2 * RADIUS / CELL_SIZE) | (places[cell] == places[home])
    mass = beyond = 0.0
    for claiming in (False, True):  # first from the peak, then from the mean that this gave
        mass = mean[0] = mean[1] = mean[2] = 0.0
        for at in kin[:count]:
            cell, probability = leaves[at] // HEADINGS, unclaimed[at]
            off[2] = leaves[at] % HEADINGS * HEADING_STEP - pose[2]
            off[2] -= math.tau * math.floor(off[2] / math.tau + 0.5)
            if abs(off[2]) > ARC or sites[cell, 0] != sites[home, 0]:
                continue
            off[0] = (sites[cell, 2] + 0.5) * CELL_SIZE - pose[0]
            off[1] = (sites[cell, 1] + 0.5) * CELL_SIZE - pose[1]
            near = off[0] ** 2 + off[1] ** 2 <= RADIUS**2
            if near:
                mass += probability
                for axis in range(3):
                    mean[axis] += probability * off[axis]
            if claiming and (near or places[cell] == places[home]):
                unclaimed[at] = 0.0 if near else probability
                beyond += 0.0 if near else probability
                moments = covariance if near else ridge
                for row, column in np.ndindex(3, 3):
                    moments[row, column] += probability * off[row] * off[column]
        if mass <= 0:
            return 0.0, home, pose, covariance, ridge
        for axis in range(3):
            pose[axis] += mean[axis] / mass
    for row, column in np.ndindex(3, 3):
        covariance[row, column] /= mass
        ridge[row, column] /= mass + beyond
    return mass, home, pose, covariance, ridge
