"""Weighing a predicted belief by one step's evidence."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.matching import log_likelihoods
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.screening import screen, tests_of
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.transitions import Rows
from hpomdp_localizer.grid.view import NO_RAYS, RETURNED, View

MOST_CELLS = 80_000  # that stay live after one step: 5,000 square metres
MOST_MATCHES = 1_500_000  # leaves times rays; more than this and the rough likelihood serves
_BLIND = View(NO_RAYS, 0.0)


class Weighed(NamedTuple):
    """The leaves that one step's evidence leaves standing."""

    leaves: Ints
    priors: Floats  # P(leaf | earlier evidence)
    log_likelihoods: Floats  # log p(this evidence | leaf)
    log_perfect: float  # the most that any leaf could have had


def weigh(
    model: GridModel,
    predicted: Rows,
    levels: Floats | None,
    step: Step,
    margin: float,
    best: bool = False,
) -> Weighed:
    """Screen the `predicted` leaves, then match the view to those that pass.

    `levels`, (states,), adds that much prior to every leaf of each place, so that all places with
    any are swept. Leaves that look less than `margin` times as likely as the best are skipped.
    """
    lattice, (rays, weight) = model.lattice, step.view or _BLIND
    cells, rows = predicted
    if levels is None:
        level = np.zeros(len(cells))
    else:
        swept = levels[lattice.places] > 0
        swept[cells] = False
        cells = np.concatenate([cells, np.flatnonzero(swept)], dtype=np.int32)
        level = levels[lattice.places[cells]]
        if best:  # `screen` adds the two, and only the greater should count
            rows = np.maximum(rows - level[: len(rows), None], 0).astype(np.float32)

    hints = _hints(model, step)
    if hints:
        factors = np.exp(sum(table[zones[cells]] for table, zones in hints))
        rows, level = rows * factors[: len(rows), None].astype(np.float32), level * factors
    leaves, priors, logs, seeds = screen(
        cells, rows, level, tests_of(rays), weight, model.sight.ranges, margin, MOST_CELLS
    )

    log_perfect = weight * _log_perfect_fit(model, rays)
    if 0 < len(leaves) * len(rays) <= MOST_MATCHES:
        logs = log_likelihoods(
            leaves, seeds, rays, weight, model.range_noise, model.clutter, lattice, model.sight
        )
    else:
        logs += log_perfect
    for table, zones in hints:
        hint = table[zones[leaves // HEADINGS]]
        priors, logs = priors / np.exp(hint), logs + hint
    return Weighed(leaves, priors, logs, log_perfect)


def _hints(model: GridModel, step: Step) -> list[tuple[Floats, Ints]]:
    """Evidence that ignores the heading: log-likelihoods, best at 0, and each cell's entry."""
    hints = [] if step.cue is None else [(np.log(step.cue), model.lattice.places)]
    for name, reading in (step.readings or {}).items():
        table = model.fingerprints[name].log_likelihoods(reading)
        hints.append((table - table.max(), model.fingerprints[name].zones))
    return hints


def _log_perfect_fit(model: GridModel, rays: Floats) -> float:
    peak = 2 / (math.pi * math.sqrt(3) * model.range_noise[0])
    return float(rays[:, RETURNED].sum()) * math.log(peak)
