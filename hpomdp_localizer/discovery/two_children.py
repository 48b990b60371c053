"""The arcs of a split: how the parent's visits are shared between two children."""

from __future__ import annotations

import numpy as np
from scipy.special import xlogy

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.discovery.sequences import Sequences

_PSEUDO_COUNT = 1e-3  # so that hard training can take up an arc that it had dropped
_DOUBT = 0.002  # in a guess at each step; more would blur what a long visit remembers


class ChildArcs:
    """The arcs into, within and out of a parent, over the events of `split_kernels`."""

    def __init__(self, data: Sequences, path: Ints, steps: Ints, rows: Ints, entering: Mask):
        """`steps` and `rows` give the events; `entering` marks those that begin a visit."""
        size = len(path)  # no state's number is as high
        sources = np.where(data.firsts[steps], size, path[steps - 1])
        keys = (sources * data.n_actions + data.actions[steps]) * size + path[steps]
        keys, firsts, self.arcs = np.unique(keys, return_index=True, return_inverse=True)
        self.rows = rows
        self.entering, self.leaving = entering[firsts], rows[firsts] < 0
        # Each arc in is a choice by itself; the others compete within their row of the table.
        new_row = np.r_[True, np.diff(keys // size) != 0] | self.entering
        self._row_starts, self._row_of = np.flatnonzero(new_row), new_row.cumsum() - 1
        self._smoothing = np.full((len(keys), 2, 2), _PSEUDO_COUNT)
        self._smoothing[self.leaving, :, 1] = 0.0

    def counts_of(self, weights: Floats) -> Floats:
        """(trials, arcs, 2, 2) the counts if children were drawn by `weights` at each step."""
        now = np.where(self.rows[:, None, None] >= 0, weights[self.rows], [1.0, 0.0])
        pairs = np.roll(now, 1, axis=0)[..., :, None] * now[..., None, :]
        order = self.arcs.argsort(kind="stable")
        starts = np.searchsorted(self.arcs[order], np.arange(len(self.entering)))
        return np.add.reduceat(pairs[order], starts).swapaxes(0, 1)

    def tables(self, counts: Floats, log: bool = False) -> Floats:
        """The M-step. An arc in keeps its probability, and only its division is learned."""
        counts = self._pooled(counts) + self._smoothing
        counts[:, self.entering, 1] = counts[:, self.entering, 0]
        totals = np.add.reduceat(counts.sum(axis=3), self._row_starts, axis=1)
        tables = np.ascontiguousarray(counts / totals[:, self._row_of, :, None])
        with np.errstate(divide="ignore"):
            return np.log(tables) if log else tables

    def added_parameters(self, counts: Floats) -> Ints:
        """(trials,) how many more free probabilities these counts use than the parent's."""
        used = (self._pooled(counts) > 0).sum(axis=3)
        rows = np.add.reduceat(used, self._row_starts, axis=1) > 0
        return used.sum(axis=(1, 2)) - rows.sum(axis=(1, 2)) - len(self.entering) + rows.shape[1]

    def unsplit_score(self) -> float:
        """The log-probability of the events under the parent, as the kernels would score it."""
        counts = np.bincount(self.arcs)
        totals = np.add.reduceat(counts, self._row_starts)[self._row_of]
        return float(xlogy(counts, counts / totals).sum())

    def _pooled(self, counts: Floats) -> Floats:
        """On the way in, the child before means nothing: count all as child 0."""
        counts = counts.copy()
        counts[:, self.entering, 0] += counts[:, self.entering, 1]
        counts[:, self.entering, 1] = 0.0
        return counts

    def guesses(self, rng: np.random.Generator, each: int) -> list[Mask]:
        """Ways to divide the owned steps by the arc that their visit came by, or went by."""
        owned = self.rows >= 0
        begins = self.entering[self.arcs]
        came_by = self.arcs[begins]
        went_by = self.arcs[np.r_[np.flatnonzero(begins)[1:], len(begins)] - 1]
        visits = (begins.cumsum() - 1)[owned]
        guesses = []
        for arcs in came_by, went_by:
            guesses.append((arcs == np.bincount(arcs).argmax())[visits])
            guesses += [
                (rng.random(len(self.entering)) < 0.5)[arcs][visits] for _ in range(each - 1)
            ]
        return guesses


def soft_start(guesses: list[Mask]) -> Floats:
    """(owned steps, trials, 2) weights that lean towards each guess, but rule nothing out."""
    second = np.where(np.column_stack(guesses), 1 - _DOUBT, _DOUBT)
    return np.stack([1 - second, second], axis=2)
