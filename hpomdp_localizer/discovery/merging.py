"""Merging states where that raises the model's posterior (Stolcke and Omohundro).

As for splits, the path is held fixed and BIC stands for the posterior.
"""

from __future__ import annotations

import numpy as np
from scipy.special import xlogy

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.discovery.estimation import Densities, arc_counts
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.discovery.splitting import Change, steps_by_state
from hpomdp_localizer.tables.model import Model

_PARTNERS = 2  # tried for each state: those whose densities explain its steps best


def ranked_merges(model: Model, data: Sequences, path: Ints) -> list[Change]:
    """The promising merges of two states, best first."""
    owned = steps_by_state(path)
    densities = [Densities.of(model, data, state, steps) for state, steps in enumerate(owned)]
    fits = np.array([d._replace(sensors=model.sensors).log_likelihoods().sum(0) for d in densities])
    np.fill_diagonal(fits, -np.inf)
    partners = np.argsort(-fits, axis=1)[:, : min(_PARTNERS, len(owned) - 1)]
    pairs = {(min(a, b), max(a, b)) for a, row in enumerate(partners.tolist()) for b in row}

    counts = arc_counts(data, path)
    merges = []
    for kept, lost in sorted(pairs):
        gain = pooling_gain(model, data, kept, owned[kept], owned[lost])
        merges.append(Change(owned[lost], kept, gain + _arc_gain(counts, kept, lost, data)))
    return sorted(merges, key=lambda merge: -merge.gain)


def pooling_gain(model: Model, data: Sequences, state: int, own: Ints, others: Ints) -> float:
    """The change in BIC if `state`'s density stands for `others`' steps as well as its `own`."""
    both, *parts = (Densities.of(model, data, state, s) for s in (np.r_[own, others], own, others))
    saved = both.parameters_each * data.parameter_cost
    return both.best_score() - sum(part.best_score() for part in parts) + saved


def _arc_gain(counts: Floats, kept: int, lost: int, data: Sequences) -> float:
    """The change in the arcs' share of BIC. Only rows from or to the two states change."""
    rows = np.union1d([kept, lost], np.flatnonzero(counts[:, :, [kept, lost]].any(axis=(0, 2))))
    before = counts[:, rows]
    after = before.copy()
    after[:, :, kept] += after[:, :, lost]
    after[:, rows == kept] += after[:, rows == lost]
    after[:, :, lost] = after[:, rows == lost] = 0.0
    return arcs_bic(after, data) - arcs_bic(before, data)


def arcs_bic(counts: Floats, data: Sequences) -> float:
    """The share of BIC that falls to rows of transitions with these counts."""
    totals = counts.sum(axis=2)
    free = np.count_nonzero(counts) - np.count_nonzero(totals)
    return xlogy(counts, counts).sum() - xlogy(totals, totals).sum() - free * data.parameter_cost
