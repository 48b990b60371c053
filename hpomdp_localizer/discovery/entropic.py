"""Brand's entropic prior, P(row) proportional to exp(-entropy of the row), and pruning by it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import xlogy

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.inference.em import iterate
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.table import Table

_TOLERANCE = 1e-10
_MAX_ITERATIONS = 100
_PRIOR_VISITS = 1.0  # what the given values count for, where no entropic prior applies
_EXTINCT = 0.5  # expected uses, over all the data: below this, the likeliest paths do without


class Entropic:
    """A `Prior` that favours rows with few likely entries."""

    def log_density(self, table: Table) -> float:
        return float(xlogy(table.probabilities, table.probabilities).sum())

    def maximize(self, table: Table, counts: Floats) -> Floats:
        """Maximise sum((count + p) log p) in each row.

        The prior's term is convex, so its tangent at the last estimate is a lower bound, and
        maximising that bound instead never lowers the objective.
        """
        seen = table.row_sums(counts)[table.rows] > _TOLERANCE
        estimate = table.normalized(counts)
        for _ in range(_MAX_ITERATIONS):
            before, estimate = (
                estimate,
                _maximize_bound(table, np.where(seen, counts, 1.0), estimate),
            )
            if np.allclose(estimate[seen], before[seen], rtol=0, atol=_TOLERANCE):
                break
        new, old = (table.row_sums(xlogy(counts + p, p)) for p in (estimate, table.probabilities))
        return np.where(seen & (new >= old)[table.rows], estimate, table.probabilities)


def _maximize_bound(table: Table, counts: Floats, estimate: Floats) -> Floats:
    """Solve p = count / (multiplier - log estimate) for the multiplier that makes each sum 1."""
    starts = np.searchsorted(table.rows, np.arange(table.n_rows))
    with np.errstate(divide="ignore"):
        cost = -np.log(estimate)
    multiplier = np.maximum.reduceat(counts - cost, starts)  # too low, so Newton's steps only rise
    for _ in range(_MAX_ITERATIONS):
        divisor = np.maximum(multiplier[table.rows] + cost, _TOLERANCE)
        shares = counts / divisor
        excess = table.row_sums(shares) - 1
        if (excess < _TOLERANCE).all():
            break
        multiplier += excess / table.row_sums(shares / divisor)
    return table.normalized(shares)


def prune(model: Model, sequences: Collection[Any]) -> Model:
    """Learn under the entropic prior, and remove the arcs that it drives out, until none goes.

    Horizontal arcs, exits, entries, doors and links are all pruned. Rows that the data do not
    reach, and tables that are fixed or have tied rows, keep every arc. Whatever was possible stays
    so: the start and the sensors learn under priors, and a lost arc's part is played by being
    carried off, at least once in as many steps as the data have.
    """
    steps, given = model.batches(sequences), model
    model = model.with_default_prior(_PRIOR_VISITS)
    model = _with_tables(model, lambda t: t if t.fixed or t.tied else replace(t, prior=Entropic()))
    while True:
        for iteration in iterate(model, steps):
            model = iteration.model
        counts = model.table_counts(iteration.counts)
        trimmed = {table: _trimmed(table, counts[table]) for table in _tables(model)}
        if all(new is old for old, new in trimmed.items()):
            break
        model = _with_tables(model, trimmed.__getitem__)
    model = _with_tables(model, lambda table: replace(table, prior=None))
    if _n_arcs(model) == _n_arcs(given):
        return model
    return replace(model, carried_off=max(model.carried_off, 1 / (1 + sum(map(len, steps)))))


def _with_tables(model: Model, change: Callable[[Table], Table]) -> Model:
    return replace(model, root=model.root.map_tables(change))


def _n_arcs(model: Model) -> int:
    return sum(int(np.count_nonzero(table.probabilities)) for table in model.tables)


def _tables(model: Model) -> set[Table]:
    return {table for part in model.root.walk() for table in part.tables}


def _trimmed(table: Table, counts: Floats) -> Table:
    if not isinstance(table.prior, Entropic):
        return table
    # The threshold is for a row's weakest arcs together: many faint ones may share a real use.
    order = np.lexsort((counts, table.rows))
    totals = table.row_sums(counts)
    running = counts[order].cumsum() - (totals.cumsum() - totals)[table.rows]
    extinct = np.empty(len(counts), bool)
    extinct[order] = (running < _EXTINCT) & (totals[table.rows] > 2 * _EXTINCT)
    return table.keeping(~extinct) if extinct.any() else table
