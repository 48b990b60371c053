"""Learning the odometry's scale, veer and noise from the legs between consecutive poses."""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.grid.learning.path import SmoothedPath
from hpomdp_localizer.grid.motion import MISHAP_NOISE, MISHAP_PROBABILITY, MotionModel
from hpomdp_localizer.learning.tally import Tally

# The likeliest noise is that of the floors and loads seen so far, so the filter is given more.
MARGIN = 1.5
LEAST_NOISE = 0.02  # metres or radians, after a metre or a radian
WILD = 0.01  # the density of a leg that no noise explains: a reversal, a slip, a kidnap

_NOISES = ("position_per_metre", "position_per_radian", "heading_per_metre", "heading_per_radian")
# Of the log of the scale, the veer and the logs of the noises: how far from the present values
# they are expected to lie, and their limits.
_DEVIATIONS = (0.1, 0.05, *[0.3] * 4)
_LIMITS = ((-1, 1), (-1, 1), *[(math.log(1e-3), math.log(0.3))] * 4)


def count_legs(tally: Tally, path: SmoothedPath) -> None:
    """A leg is the odometry's `Motion`, the fitted change, its variances, and a weight."""
    seen = np.array([step.view is not None for step in path.steps]) * path.weights
    weights = seen[:-1] * seen[1:] * (np.diff(path.floors) == 0)
    legs = [at for at in np.flatnonzero(weights) if path.steps[at + 1].motion]
    motions = [
        (*m.change, m.travelled, m.turned) for at in legs if (m := path.steps[at + 1].motion)
    ]
    cos, sin = np.cos(path.poses[:-1, 2]), np.sin(path.poses[:-1, 2])
    axes = np.zeros((len(cos), 3, 3))
    axes[:, 0, 0], axes[:, 0, 1], axes[:, 1, 0], axes[:, 1, 1], axes[:, 2, 2] = (
        cos,
        sin,
        -sin,
        cos,
        1,
    )
    covariances = path.covariances[:-1] + path.covariances[1:]
    variances = np.einsum("tij,tjk,tik->ti", axes, covariances, axes)
    fitted = np.column_stack([path.changes(), variances, weights])[legs]
    tally.offer("legs", np.hstack([np.reshape(motions, (-1, 5)), fitted]))


def best_motion(start: MotionModel, tally: Tally) -> MotionModel:
    """The most probable parameters, under a prior round `start`, with a margin on the noise."""
    from scipy.optimize import minimize

    legs = np.ascontiguousarray(tally.sample("legs").T)
    if not legs.size:
        return start
    noises = np.array([getattr(start, name) for name in _NOISES]) / MARGIN
    prior = np.array([math.log(start.scale), start.veer, *np.log(np.maximum(noises, 1e-3))])

    def cost(values: Floats) -> float:
        log_prior = -0.5 * np.sum(((values - prior) / _DEVIATIONS) ** 2)
        return -float(_log_likelihood(values, legs) + log_prior)

    log_scale, veer, *log_noises = minimize(cost, prior, bounds=_LIMITS).x
    noises = np.maximum(MARGIN * np.exp(log_noises), LEAST_NOISE)
    return MotionModel(math.exp(log_scale), float(veer), *noises.tolist())


def _log_likelihood(values: Floats, legs: Floats) -> float:
    """Of all legs at once, under the model of `MotionModel.expect`."""
    x, y, yaw, travelled, turned = legs[:5]
    scale, veer, noises = math.exp(values[0]), values[1], np.exp(2 * values[2:]).reshape(2, 2)
    false_turn = veer * x / scale
    shift = (x + 1j * y) / scale * np.exp(-0.5j * false_turn)
    errors = legs[5:8] - (shift.real, shift.imag, yaw - false_turn)
    errors[2] = (errors[2] + math.pi) % math.tau - math.pi
    squares, usual = errors**2, (noises @ (travelled / scale, turned))[[0, 0, 1]]
    density = np.full(len(x), WILD)
    for share, noise in ((1 - MISHAP_PROBABILITY, 1.0), (MISHAP_PROBABILITY, MISHAP_NOISE)):
        variances = noise**2 * usual + legs[8:11]
        peak = share / np.sqrt(math.tau**3 * variances.prod(axis=0))
        density += peak * np.exp(-0.5 * (squares / variances).sum(axis=0))
    return float(legs[11] @ np.log(density))
