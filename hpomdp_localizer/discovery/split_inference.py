"""Inference over the two children of a split, with the rest of the path held fixed.

Both kernels run several independent trials over one list of *events*. An event is a step that the
parent owns, or the step after a visit, which belongs to another state and so is always "child 0".

    log_likelihoods  (owned steps, trials, 2)  log P(observation | child)
    rows             (events,)  each event's row of `log_likelihoods`, or -1 if it has none
    arcs             (events,)  the arc of the unsplit model that leads to each event
    tables           (trials, arcs, 2, 2)  P(this arc, next child | child)

They return each child's weight at each owned step, the counts of `tables`, and a score per trial.
"""

import math

import numpy as np
from scipy.special import xlogy

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.files.kernels import kernel

_MAX_LOG_RATIO = 200.0  # keeps a child reachable when the tables rule out the other
_PSEUDO_COUNT = 1e-3  # so that hard training can take up an arc that it had dropped
_DOUBT = 0.002  # in a guess at each step; more would blur what a long visit remembers


class ChildArcs:
    """The arcs into, within and out of a parent, over the events that the kernels take."""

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


@kernel
def expected_children(
    log_likelihoods: Floats, rows: Ints, arcs: Ints, tables: Floats
) -> tuple[Floats, Floats, Floats]:
    """Forward-backward. The score is the log-likelihood, summed over the children's paths."""
    weights, counts = np.zeros(log_likelihoods.shape), np.zeros(tables.shape)
    scores = np.zeros(len(tables))
    beliefs, evidence = np.empty((len(rows) + 1, 2)), np.empty((len(rows), 2))
    beliefs[0, 0], beliefs[0, 1] = 1.0, 0.0
    for trial in range(len(tables)):
        table = tables[trial]
        for event in range(len(rows)):
            row, arc = rows[event], arcs[event]
            fit0 = fit1 = 1.0
            if row >= 0:
                log0, log1 = log_likelihoods[row, trial, 0], log_likelihoods[row, trial, 1]
                ratio = math.exp(-min(abs(log0 - log1), _MAX_LOG_RATIO))
                fit0, fit1 = (1.0, ratio) if log0 >= log1 else (ratio, 1.0)
                scores[trial] += max(log0, log1)
            was0, was1 = beliefs[event, 0], beliefs[event, 1]
            now0 = (was0 * table[arc, 0, 0] + was1 * table[arc, 1, 0]) * fit0
            now1 = (was0 * table[arc, 0, 1] + was1 * table[arc, 1, 1]) * fit1
            scale = 1 / (now0 + now1)
            beliefs[event + 1, 0], beliefs[event + 1, 1] = now0 * scale, now1 * scale
            evidence[event, 0], evidence[event, 1] = fit0 * scale, fit1 * scale
            scores[trial] -= math.log(scale)

        later0 = later1 = 1.0
        for event in range(len(rows) - 1, -1, -1):
            row, arc = rows[event], arcs[event]
            if row >= 0:
                weights[row, trial, 0] = beliefs[event + 1, 0] * later0
                weights[row, trial, 1] = beliefs[event + 1, 1] * later1
            to0, to1 = evidence[event, 0] * later0, evidence[event, 1] * later1
            for child in range(2):
                counts[trial, arc, child, 0] += beliefs[event, child] * table[arc, child, 0] * to0
                counts[trial, arc, child, 1] += beliefs[event, child] * table[arc, child, 1] * to1
            later0 = table[arc, 0, 0] * to0 + table[arc, 0, 1] * to1
            later1 = table[arc, 1, 0] * to0 + table[arc, 1, 1] * to1
    return weights, counts, scores


@kernel
def best_children(
    log_likelihoods: Floats, rows: Ints, arcs: Ints, log_tables: Floats
) -> tuple[Floats, Floats, Floats]:
    """Viterbi, on the logarithm of `tables`. The score is the best path's log-probability."""
    weights, counts = np.zeros(log_likelihoods.shape), np.zeros(log_tables.shape)
    scores = np.zeros(len(log_tables))
    came_from = np.empty((len(rows), 2), np.uint8)
    for trial in range(len(log_tables)):
        table = log_tables[trial]
        best0, best1 = 0.0, -np.inf
        for event in range(len(rows)):
            row, arc = rows[event], arcs[event]
            stay0, to0 = best0 + table[arc, 0, 0], best1 + table[arc, 1, 0]
            to1, stay1 = best0 + table[arc, 0, 1], best1 + table[arc, 1, 1]
            came_from[event, 0], came_from[event, 1] = to0 > stay0, stay1 > to1
            best0, best1 = max(stay0, to0), max(to1, stay1)
            if row >= 0:
                best0 += log_likelihoods[row, trial, 0]
                best1 += log_likelihoods[row, trial, 1]

        scores[trial], child = max(best0, best1), int(best1 > best0)
        for event in range(len(rows) - 1, -1, -1):
            if rows[event] >= 0:
                weights[rows[event], trial, child] = 1.0
            before = int(came_from[event, child])
            counts[trial, arcs[event], before, child] += 1.0
            child = before
    return weights, counts, scores
