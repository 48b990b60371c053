"""Estimating by how much a map is stretched, as a floor plan or a wheel-calibrated SLAM map may be.

At 3%, what a lidar sees at 25 m misses the map by 0.75 m, and can pull the pose as far.
"""

from __future__ import annotations

import numpy as np

from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.view import Rays
from hpomdp_localizer.robot.candidate import Candidate
from hpomdp_localizer.robot.novelty import whole_view

SCALES = 1 + 0.015 * np.arange(-3, 4)
# Nats, and nats for each independent ray, by which another scale must fit better. Walls that are
# drawn too thick make a corridor seem shrunk, by less than this.
CHANGE, CHANGE_A_RAY = 3.0, 0.25
_LEEWAY = np.diag([0.3, 0.3, 0.02]) ** 2  # by which the wrong scale may have pulled the pose


def rescaled(model: GridModel, candidate: Candidate, rays: Rays) -> Candidate:
    """The candidate, or a fit of it at the scale under which `rays` are clearly likelier."""
    view, track = whole_view(rays), candidate.track
    if view is None:
        return candidate
    loose = track._replace(covariance=track.covariance + _LEEWAY)
    fits = [
        candidate._replace(track=loose._replace(scale=scale)).fitted(model, view.rays)
        for scale in SCALES.tolist()
    ]
    logs = np.array([fit.log_likelihood(model, view) for fit in fits])
    # 0 is about the log-likelihood if half the rays hit, which a chance fit seldom passes.
    gain = logs.max() - max(logs[track.scale == SCALES].item(), 0.0)
    return fits[logs.argmax()] if gain > CHANGE + CHANGE_A_RAY * view.worth else candidate
