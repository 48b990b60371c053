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

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel

_MAX_LOG_RATIO = 200.0  # keeps a child reachable when the tables rule out the other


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
