"""Telling the parts of a smoothed path that are right from those that are the best of a bad lot."""

from __future__ import annotations

from itertools import accumulate

import numpy as np

from hpomdp_localizer.arrays import Floats, Mask

CONVINCING = 30.0  # log-odds that a stretch must gather; on a wrong map some reach 20
WORST_VIEW = -7.0  # log-odds: one view may be blocked altogether
LEAST_SHARE = 0.25  # of a path; if less of it fits, that part is taken for a look-alike
SPOT = 2.0  # metres along the side of a square
MOST_BAD_SPOTS, MOST_BAD_SHARE = 8, 0.3  # a path that exceeds both is in another building


def found_steps(log_odds: Floats, jumps: Mask, points: Floats) -> Mask:
    """(steps,) where the robot was found, from how well each view fits at its point.

    A path that runs without `jumps` from one convincing stretch to another is right in between
    too, however badly it fits. That is where the map is out of date.
    """
    found, log_odds = np.zeros(len(log_odds), bool), np.maximum(log_odds, WORST_VIEW)
    for run in np.split(np.arange(len(log_odds)), np.flatnonzero(jumps[1:]) + 1):
        odds = log_odds[run]
        ending, beginning = _best_sums(odds), _best_sums(odds[::-1])[::-1]
        within = run[(ending >= 0) & (beginning >= 0) & (ending + beginning - odds >= CONVINCING)]
        if len(within):
            found[within[0] : within[-1] + 1] = True
    if found.mean() < LEAST_SHARE or _differs_all_over(log_odds[found], points[found]):
        found[:] = False
    return found


def _differs_all_over(log_odds: Floats, points: Floats) -> bool:
    """Whether views misfit all along the path, as in another building. Maps go stale in spots."""
    _, spots = np.unique(points // SPOT, axis=0, return_inverse=True)
    misfits = np.bincount(spots.ravel(), log_odds) < 0
    return bool(misfits.sum() > MOST_BAD_SPOTS and misfits.mean() > MOST_BAD_SHARE)


def _best_sums(values: Floats) -> Floats:
    """At each position, the greatest sum of a stretch that ends there."""
    return np.fromiter(accumulate(values, lambda total, value: max(total, 0) + value), float)
