"""How well a model predicts some driving, in a form that compares fairly between models."""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.grid.learning.path import SmoothedPath
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.view import RANGE, RETURNED, View

USUAL_RANGE = 4.0  # metres: the mean that a robot with no map expects
LONGEST_RANGE = 10.0  # metres: to that robot, a longer range is no less likely
WORST = -30.0  # nats: the most that one step, such as a kidnap, can cost


def log_likelihood_ratios(model: GridModel, path: SmoothedPath, log_evidence: Floats) -> Floats:
    """(steps,) log p(evidence | earlier evidence), less the same for a robot with no map.

    It is zero where the robot was not found, so such driving favours no model over another.
    `log_evidence` is the filter's, for the views; readings are judged at the smoothed pose.
    """
    ratios = np.array(log_evidence)
    for at, step in enumerate(path.steps):
        ratios[at] -= _log_density_without_map(step.view) if step.view else 0.0
        for name, reading in (step.readings or {}).items():
            if fingerprint := model.fingerprints.get(name):
                zone = fingerprint.zones[path.cells[at]]
                ratios[at] += fingerprint.log_likelihoods(reading)[zone]
    return np.where(path.found, np.maximum(ratios, WORST), 0.0)


def _log_density_without_map(view: View) -> float:
    """Ranges are exponential."""
    metres = view.rays[:, RANGE].clip(max=LONGEST_RANGE).sum()
    returns = view.rays[:, RETURNED].sum()
    return -view.weight * float(metres / USUAL_RANGE + returns * math.log(USUAL_RANGE))
