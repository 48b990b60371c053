"""Weighing a predicted belief by one step's evidence."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.matching import log_likelihoods, log_perfect_fit
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.screening import screen
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.transitions import Rows
from hpomdp_localizer.grid.view import NO_RAYS, RETURNED, View

MARGIN = 3e-5  # leaves that look less likely than this, next to the best, are skipped
SWEEP_MARGIN = 1e-7  # the same for the first look at many cells
FEW_CELLS = 400
MOST_MATCHES = 1_500_000  # leaves times rays; more than this and the rough likelihood serves
_BLIND = View(NO_RAYS, 0.0)

Hint = tuple[Floats, Ints]  # log-likelihoods, the best 0, and each cell's position among them


class Weighed(NamedTuple):
    """The leaves that one step's evidence leaves standing."""

    leaves: Ints
    priors: Floats  # P(leaf | earlier evidence)
    log_likelihoods: Floats  # log p(this evidence | leaf)


class _Prior(NamedTuple):
    """A level for every leaf of each cell, plus a value for each leaf of the first cells."""

    cells: Ints
    rows: Floats
    levels: Floats
    slots: Ints


def weigh(
    model: GridModel,
    predicted: Rows,
    levels: Floats | None,
    step: Step,
    exact: bool = False,
    best: bool = False,
) -> Weighed:
    """Screen the `predicted` leaves, unless `exact`, then match the view to those that pass.

    `levels`, (states,), adds that much prior to every leaf of each place, so that all places with
    any are swept.
    """
    view, hints = step.view or _BLIND, _hints(model, step)
    prior = _prior(model, predicted, levels, hints, best)
    asked = np.arange(len(prior.cells))
    if len(asked) > FEW_CELLS and len(view.rays) and not exact:
        # Most of what passes the screen fails the match: find the rest before adding neighbours.
        leaves, priors, logs = _screen_and_match(model, prior, asked, view, SWEEP_MARGIN, 0)
        joint = priors * np.exp(logs - logs.max(initial=-np.inf))
        survivors = leaves[joint > MARGIN * joint.max(initial=0.0)] // HEADINGS
        asked = np.flatnonzero(np.isin(prior.cells, survivors))
    weighed = _screen_and_match(model, prior, asked, view, 0.0 if exact else MARGIN, 1)
    for table, zones in hints:
        hint = table[zones[weighed.leaves // HEADINGS]]
        weighed.priors[:] /= np.exp(hint)
        weighed.log_likelihoods[:] += hint
    return weighed


def _prior(
    model: GridModel, predicted: Rows, levels: Floats | None, hints: list[Hint], best: bool
) -> _Prior:
    """What is screened by: the prior, times the likelihood of the `hints`."""
    cells, rows, slots = predicted
    if levels is None:
        level: Floats = np.zeros(len(cells))
    else:
        swept = (levels > 0)[model.lattice.places]
        swept[cells] = False
        cells = np.concatenate([cells, np.flatnonzero(swept)], dtype=np.int32)
        level = levels[model.lattice.places[cells]]
        if best:  # the two are added, and only the greater should count
            rows = np.maximum(rows - level[: len(rows), None], 0).astype(np.float32)
    if hints:
        factors = np.exp(sum(table[zones[cells]] for table, zones in hints))
        rows, level = rows * factors[: len(rows), None].astype(np.float32), level * factors
    return _Prior(cells, rows, level, slots)


def _screen_and_match(
    model: GridModel, prior: _Prior, asked: Ints, view: View, margin: float, reach: int
) -> Weighed:
    (cells, rows, levels, slots), (rays, weight) = prior, view
    lattice, lookup = model.lattice, model.lookup
    leaves, priors, rough, seeds = screen(
        cells, rows, levels, asked, rays, weight, lookup.ranges, margin, reach, lattice, slots
    )
    if not len(rays) or (margin and len(leaves) * len(rays) > MOST_MATCHES):
        log_perfect = weight * rays[:, RETURNED].sum() * log_perfect_fit(model.range_noise[0])
        return Weighed(leaves, priors, rough + log_perfect)
    logs = log_likelihoods(
        leaves, seeds, rays, weight, model.range_noise, model.clutter, lattice, lookup
    )
    return Weighed(leaves, priors, logs)


def _hints(model: GridModel, step: Step) -> list[Hint]:
    """Evidence that ignores the heading."""
    hints = [] if step.cue is None else [(np.log(step.cue), model.lattice.places)]
    for name, reading in (step.readings or {}).items():
        table = model.fingerprints[name].log_likelihoods(reading)
        hints.append((table - table.max(), model.fingerprints[name].zones))
    return hints
