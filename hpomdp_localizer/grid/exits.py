"""Leaving a place, which is Murphy's finish flag F, and the traffic between places."""

from __future__ import annotations

from collections import Counter

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.steps import GridBelief, Step
from hpomdp_localizer.grid.transitions import Transitions

# Expected moves from one state of the hierarchy to another: the paper's xi, at the level of places.
Traffic = Counter  # by (from, to); the counts are fractions


class Posteriors(list[GridBelief]):
    """A block's smoothed beliefs, and what is known of the move into each step, as for tables."""

    crossings: Floats  # (3, steps) that it restarted the model, changed floors, or changed places


def moves_between_places(
    model: GridModel,
    transitions: Transitions,
    before: GridBelief,
    step: Step,
    leaves: Ints,
    ahead: Floats,
) -> dict[tuple[int, int], float]:
    """P(the step led from one place to another, or the same | all evidence), where that is not 0.

    `ahead` is the posterior of each of `leaves` after the step, over its prior. Being carried off
    is no move, so the sum falls short of 1 by that.
    """
    origins, ends = (model.lattice.places[each // HEADINGS] for each in (before.leaves, leaves))
    moves: dict[tuple[int, int], float] = {}
    for end in np.unique(ends[ahead > 0]).tolist():
        there = (ends == end) & (ahead > 0)
        reach = transitions.backward(leaves[there], ahead[there], step, before.leaves, False)
        shares = np.bincount(origins, before.probabilities * reach)
        moves |= {(origin, end): shares.item(origin) for origin in np.flatnonzero(shares).tolist()}
    return moves


def crossed(model: GridModel, moves: dict[tuple[int, int], float]) -> tuple[float, float]:
    """The probability that `moves` changed floors, and that they changed places within a floor."""
    floors = model.hierarchy.parents
    rode = sum(share for (one, other), share in moves.items() if floors[one] != floors[other])
    return rode, sum(share for (one, other), share in moves.items() if one != other) - rode
