"""Learning the odometry's scale, veer and noise from the legs between consecutive poses."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.motion import MISHAP_NOISE, MISHAP_PROBABILITY, MotionModel
from hpomdp_localizer.grid.trajectory import Trajectory
from hpomdp_localizer.inference.tally import Tally

# The likeliest noise is that of the floors and loads seen so far, so the filter is given more.
MARGIN = 1.5
LEAST_NOISE = 0.02  # metres or radians, after a metre or a radian
WILD = 0.01  # the density of a leg that no noise explains: a reversal, a slip, a kidnap

_NOISES = ("position_per_metre", "position_per_radian", "heading_per_metre", "heading_per_radian")
# Of the log of the scale, the veer and the logs of the noises: how far from the present values
# they are expected to lie, and their limits.
_DEVIATIONS = (0.1, 0.05, *[0.3] * 4)
_LIMITS = ((-1, 1), (-1, 1), *[(math.log(1e-3), math.log(0.3))] * 4)


def legs_of(path: Trajectory, wheels: Sequence[Pose | None]) -> tuple[Floats, Mask]:
    """(steps, 11) the leg that ends at each step, and whether it says anything of the wheels.

    A leg is the odometry's `Motion`, the fitted change, and its variances.
    """
    reported = np.array([pose or Pose() for pose in wheels])
    x, y, yaw = np.diff(path.poses, axis=0, prepend=path.poses[:1]).T
    shifts = (x + 1j * y) * np.exp(-1j * (path.poses[:, 2] - yaw))
    changes = shifts.real, shifts.imag, yaw, np.vstack([np.ones(3), _variances(path)])
    legs = np.column_stack([reported, np.hypot(*reported.T[:2]), abs(reported[:, 2]), *changes])
    seen = path.found & [step.view is not None for step in path.steps]
    joined = np.append(False, seen[:-1] & seen[1:] & (np.diff(path.floors) == 0))
    return legs, joined & reported.any(axis=1)


def leg_log_likelihoods(motion: MotionModel, legs: Floats) -> Floats:
    """(legs,) less that of a leg that no noise explains."""
    noises = [max(getattr(motion, name) / MARGIN, 1e-3) for name in _NOISES]
    values = np.array([math.log(motion.scale), motion.veer, *np.log(noises)])
    return _log_likelihoods(values, motion.veer, legs.T) - math.log(WILD)


def best_motion(start: MotionModel, tally: Tally) -> MotionModel:
    """The most probable parameters, under a prior round `start`, with a margin on the noise."""
    from scipy.optimize import minimize

    legs = np.ascontiguousarray(tally.sample("legs").T)
    if not legs.size:
        return start
    noises = np.array([getattr(start, name) for name in _NOISES]) / MARGIN
    prior = np.array([math.log(start.scale), start.veer, *np.log(np.maximum(noises, 1e-3))])

    def cost(values: Floats, bend: float) -> float:
        log_prior = -0.5 * np.sum(((values - prior) / _DEVIATIONS) ** 2)
        return -float(_log_likelihoods(values, bend, legs).sum() + log_prior)

    # Veer also bends a leg sideways, but so does a lidar that sits askew. So it is judged by the
    # headings alone, and the bend is that of the last estimate.
    best = prior
    for _ in range(2):
        best = minimize(cost, best, args=(best[1],), bounds=_LIMITS).x
    log_scale, veer, *log_noises = best
    noises = np.maximum(MARGIN * np.exp(log_noises), LEAST_NOISE)
    return MotionModel(math.exp(log_scale), float(veer), *noises.tolist())


def _variances(path: Trajectory) -> Floats:
    """(steps - 1, 3) of each fitted change: ahead, aside and in heading."""
    covariances, yaws = path.covariances[:-1] + path.covariances[1:], path.poses[:-1, 2]
    ahead = np.column_stack([np.cos(yaws), np.sin(yaws)])
    along = np.einsum("ti,tij,tj->t", ahead, covariances[:, :2, :2], ahead)
    across = covariances[:, 0, 0] + covariances[:, 1, 1] - along
    return np.column_stack([along, across, covariances[:, 2, 2]])


def _log_likelihoods(values: Floats, bend: float, legs: Floats) -> Floats:
    """Of all legs at once, under the model of `MotionModel.expect`."""
    x, y, yaw, travelled, turned = legs[:5]
    scale, veer, noises = math.exp(values[0]), values[1], np.exp(2 * values[2:]).reshape(2, 2)
    shift = (x + 1j * y) / scale * np.exp(-0.5j * bend * x / scale)
    errors = legs[5:8] - (shift.real, shift.imag, yaw - veer * x / scale)
    errors[2] = (errors[2] + math.pi) % math.tau - math.pi
    squares, usual = errors**2, (noises @ (travelled / scale, turned))[[0, 0, 1]]
    density = np.full(len(x), WILD)
    for share, noise in ((1 - MISHAP_PROBABILITY, 1.0), (MISHAP_PROBABILITY, MISHAP_NOISE)):
        variances = noise**2 * usual + legs[8:]
        peak = share / np.sqrt(math.tau**3 * variances.prod(axis=0))
        density += peak * np.exp(-0.5 * (squares / variances).sum(axis=0))
    return np.log(density)
