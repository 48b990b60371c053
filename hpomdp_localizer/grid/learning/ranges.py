"""Learning the range sensor's noise and clutter, shared and for each place.

The counts are the log-likelihood of each place's views at a few values of either parameter, so
what is maximised is the very density that the filter uses.
"""

from __future__ import annotations

import numpy as np

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.grid.learning.path import SmoothedPath
from hpomdp_localizer.grid.matching import log_density
from hpomdp_localizer.grid.model import CLUTTER, GridModel, default_range_noise
from hpomdp_localizer.inference.tally import Tally

NOISES = (0.01, 0.018, 0.032, 0.056, 0.1, 0.18)  # metres
CLUTTERS = (0.01, 0.04, 0.1, 0.2, 0.35)  # given more, the filter explains anything by people
# The filter fits each leaf less carefully than learning fits a pose, so this share of the default
# noise is added in quadrature. And as people may come any day, the default clutter is added whole.
NOISE_MARGIN = 0.7
SHARED_DEVIATION = 0.5  # of the log of the shared value from what it was
PLACE_DEVIATION = 0.1  # of the log of a place's value from the shared one


def count_views(tally: Tally, model: GridModel, path: SmoothedPath) -> None:
    """For each place, the log-likelihood at each of NOISES and then at each of CLUTTERS."""
    profiles = np.zeros((len(model.hierarchy.paths), len(NOISES) + len(CLUTTERS)))
    for at in np.flatnonzero(path.weights).tolist():
        if view := path.steps[at].view:
            place = model.lattice.places[path.cells[at]]
            rays, misses, overshoots = path.views[at]
            noise, clutter = float(model.range_noise[place]), float(model.clutter[place])
            logs = [log_density(rays, misses, overshoots, other, clutter) for other in NOISES]
            logs += [log_density(rays, misses, overshoots, noise, other) for other in CLUTTERS]
            profiles[place] += path.weights[at] * view.weight * np.array(logs)
    tally.add(("views",), profiles)


def best_ranges(start: GridModel, tally: Tally) -> tuple[Floats, Floats]:
    """(states,) noise and clutter, each with its margin."""
    by_noise, by_clutter = np.hsplit(tally.sums["views",], [len(NOISES)])
    visited = by_noise[:, 0] != 0
    noises = np.hypot(NOISES, NOISE_MARGIN * default_range_noise(start.building))
    clutters = CLUTTER + (1 - CLUTTER) * np.array(CLUTTERS)
    return (
        _shrunk(start.range_noise, noises, by_noise, visited),
        _shrunk(start.clutter, clutters, by_clutter, visited),
    )


def _shrunk(start: Floats, values: Floats, profiles: Floats, visited: Mask) -> Floats:
    """The best of `values`, or between them, for all places and then for each.

    A place that was not visited keeps a value of its own if it had one, and else shares.
    """
    from scipy.interpolate import CubicSpline, PchipInterpolator

    if not visited.any():
        return start
    knots, between = np.arange(len(values)), np.linspace(0, len(values) - 1, 400)
    logs, before = PchipInterpolator(knots, np.log(values))(between), np.log(start)
    likelihoods = CubicSpline(knots, profiles[visited], axis=1)(between)
    log_prior = -0.5 * ((logs - before[0]) / SHARED_DEVIATION) ** 2
    shared = logs[np.argmax(likelihoods.sum(axis=0) + log_prior)]
    expected = shared + before[visited] - before[0]
    log_priors = -0.5 * ((logs - expected[:, None]) / PLACE_DEVIATION) ** 2
    learned = np.where(start == start[0], np.exp(shared), start)
    learned[visited] = np.exp(logs[np.argmax(likelihoods + log_priors, axis=1)])
    return learned
