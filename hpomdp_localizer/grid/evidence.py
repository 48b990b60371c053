"""Weighing a predicted belief by one step's evidence.

A narrow belief is screened, and the view is matched to all leaves that pass. A wide one goes
through the global search first, and only its best leaves are matched. If few of those stand out,
they and their neighbours are then weighed as a narrow belief.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.global_search import Prior, best_leaves, cutoff
from hpomdp_localizer.grid.lattice import HEADINGS, Lattice
from hpomdp_localizer.grid.matching import log_likelihoods
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.screening import GROUP, NATS_PER_COST, Screened, screen
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.transitions import Rows
from hpomdp_localizer.grid.view import NO_RAYS, View

MARGIN = 3e-5  # leaves that are less likely than this, next to the best, are dropped
# The same by the rough likelihood, which is far too hard on the true pose where the building has
# changed: in a narrow belief, and in the global search, where a leaf has no help from neighbours.
ROUGH_MARGIN, SEARCH_MARGIN = 1e-10, 1e-30
FEW_CELLS = 400  # in a narrow belief
FEW_LEAVES = 750  # that stand out, of a wide one that is weighed again round them
MOST_LEAVES = 15_000  # that a view leaves standing
MOST_BLIND_LEAVES = 10_000_000  # that other evidence does: 5,000 square metres at every heading
MATCHES = 3000, 10_000  # leaves of a wide belief that are matched, in small and in large buildings
CELLS_A_MATCH = 6  # and between the two
SAMPLE = 128  # leaves that are matched to stand for all the rest
_BLIND = View(NO_RAYS, 0.0)

Hint = tuple[Floats, Ints]  # log-likelihoods, the best 0, and each cell's position among them


class Weighed(NamedTuple):
    """The leaves that one step's evidence leaves standing."""

    leaves: Ints
    priors: Floats  # P(leaf | earlier evidence)
    log_likelihoods: Floats  # log p(this evidence | leaf)


def weigh(
    model: GridModel,
    predicted: Rows,
    levels: Floats | None,
    step: Step,
    exact: bool = False,
    best: bool = False,
) -> Weighed:
    """The `predicted` leaves that the step's evidence does not rule out; with `exact`, all.

    `levels`, (states,), adds that much prior to every leaf of each place. With `best`, the greater
    of the two priors counts, and not their sum.
    """
    view, hints, places = step.view or _BLIND, _hints(model, step), model.lattice.places
    cells, rows, slots = predicted
    if best and levels is not None:
        rows = np.maximum(rows - levels[places[cells], None], 0).astype(np.float32)
    factors = np.empty(0)  # of each cell's level
    if hints:  # they go into the prior for a while, so that they steer the screening
        rows = rows * np.exp(_log_hints(hints, cells))[:, None].astype(np.float32)
        factors = factors if levels is None else np.exp(_log_hints(hints, slice(None)))
    if levels is None and (exact or len(cells) <= FEW_CELLS):
        weighed = _weigh_narrow(model, Rows(cells, rows, slots), view, exact)
    else:
        levels = np.zeros(len(model.hierarchy.paths)) if levels is None else levels
        weighed = _weigh_wide(model, Prior(cells, rows, slots, levels, factors), view, exact)
    if hints:
        logs = _log_hints(hints, weighed.leaves // HEADINGS)
        weighed.priors[:] /= np.exp(logs)
        weighed.log_likelihoods[:] += logs
    return weighed


def _weigh_narrow(model: GridModel, prior: Rows, view: View, exact: bool) -> Weighed:
    margin = 0.0 if exact else ROUGH_MARGIN if len(view.rays) else MARGIN
    found = screen(*prior, *view, margin, model.lattice, model.lookup)
    return Weighed(found.leaves, found.priors, _match(model, view, found, slice(None)))


def _weigh_wide(model: GridModel, prior: Prior, view: View, exact: bool) -> Weighed:
    lattice, levels, factors = model.lattice, prior.levels, prior.factors
    if exact or len(lattice.sites) <= FEW_CELLS:
        cells: Ints = np.arange(len(lattice.sites), dtype=np.int32)
        near = np.ones((len(cells), HEADINGS), np.float32)
    else:
        limits = (SEARCH_MARGIN, MOST_LEAVES) if len(view.rays) else (MARGIN, MOST_BLIND_LEAVES)
        found = best_leaves(model, prior, view, *limits)
        if not len(view.rays) or not len(found.leaves):
            return Weighed(found.leaves, found.priors, np.zeros(len(found.leaves)))
        most = int(np.clip(len(lattice.sites) / CELLS_A_MATCH, *MATCHES))
        logs = _match_best(model, view, found, most)
        joint = found.priors * np.exp(logs - logs.max())
        standing = joint > MARGIN * joint.max()
        few = np.count_nonzero(standing) <= FEW_LEAVES
        # Called either way, so that warming up compiles it on any map.
        cells, near = _neighbourhood(found.leaves[standing & few], lattice, prior.slots)
        if not few:
            return Weighed(found.leaves[standing], found.priors[standing], logs[standing])
    level = levels[lattice.places[cells]] * (factors[cells] if len(factors) else 1.0)
    leaves = cells[:, None] * HEADINGS + np.arange(HEADINGS)
    near *= (
        Rows(prior.cells, prior.rows, prior.slots).at(leaves.ravel()).reshape(near.shape)
        + level[:, None]
    )
    return _weigh_narrow(model, Rows(cells, near, prior.slots), view, exact)


def _match(model: GridModel, view: View, found: Screened, chosen: Ints | slice) -> Floats:
    """log p(view | leaf) of the `chosen` among the leaves `found`."""
    leaves, seeds = found.leaves[chosen], found.seeds[chosen]
    if not len(view.rays):
        return np.zeros(len(leaves))
    noises, clutters, lattice = model.range_noise, model.clutter, model.lattice
    return log_likelihoods(leaves, seeds, *view, noises, clutters, lattice, model.lookup)


def _match_best(model: GridModel, view: View, found: Screened, most: int) -> Floats:
    """log p(view | leaf): matched for the `most` leaves that look best, and rough for the rest.

    The rough likelihood is scaled by its mean ratio to the matched one, over a systematic sample
    of the rest that is drawn in proportion to their rough posterior. That leaves their total
    probability unbiased, if the robot is among them.
    """
    logs = found.costs * (-NATS_PER_COST * view.weight)
    scores = found.priors * np.exp(logs)
    matched = scores >= cutoff(scores, most)
    if np.count_nonzero(matched) > most:  # more than that tie for best
        matched[:] = False
    if not matched.all():
        ends = np.cumsum(scores * ~matched)
        sample = np.searchsorted(ends, (np.arange(SAMPLE) + 0.5) * ends[-1] / SAMPLE)
        ratios = _match(model, view, found, sample) - logs[sample]
        logs += np.logaddexp.reduce(ratios) - math.log(SAMPLE)
    logs[matched] = _match(model, view, found, np.flatnonzero(matched))
    return logs


@kernel
def _neighbourhood(leaves: Ints, lattice: Lattice, slots: Ints) -> tuple[Ints, Floats]:
    """The cells next to `leaves`, and (cells, HEADINGS) 1 within a GROUP of their headings."""
    cell_at, sites, _ = lattice
    cells, count = np.empty(9 * len(leaves), np.int32), 0
    near = np.empty((len(cells), HEADINGS), np.float32)
    for leaf in leaves:
        cell = leaf // HEADINGS
        floor, row, column = sites[cell, 0], sites[cell, 1], sites[cell, 2]
        for near_row in range(max(row - 1, 0), min(row + 2, cell_at.shape[1])):
            for near_column in range(max(column - 1, 0), min(column + 2, cell_at.shape[2])):
                other = cell_at[floor, near_row, near_column]
                if other < 0:
                    continue
                if slots[other] < 0:
                    slots[other], cells[count], near[count] = count, other, 0.0
                    count += 1
                for turn in range(-GROUP, GROUP + 1):
                    near[slots[other], (leaf + turn) % HEADINGS] = 1.0
    for slot in range(count):
        slots[cells[slot]] = -1
    return cells[:count], near[:count]


def _hints(model: GridModel, step: Step) -> list[Hint]:
    """Evidence that ignores the heading."""
    hints = [] if step.cue is None else [(np.log(step.cue), model.lattice.places)]
    for name, reading in (step.readings or {}).items():
        table = model.fingerprints[name].log_likelihoods(reading)
        hints.append((table - table.max(), model.fingerprints[name].zones))
    return hints


def _log_hints(hints: list[Hint], cells: Ints | slice) -> Floats:
    return np.sum([table[zones[cells]] for table, zones in hints], axis=0)
