"""Calibration: the odometry's scale, veer and noise, and each range sensor's mount and time offset.

This is hand-eye calibration by maximum a posteriori. Each *leg* between two steps is measured
twice, by the wheels and by the sensor's fits to the map, and the parameters make the two agree.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.motion import MISHAP_NOISE, MISHAP_PROBABILITY, MotionModel
from hpomdp_localizer.grid.sensors.lidar import MOST_DELAY, Calibration
from hpomdp_localizer.grid.trajectory import Trajectory

# The likeliest noise is that of the floors and loads seen so far, so the filter is given more.
MARGIN = 1.5
LEAST_NOISE = 0.02  # metres or radians, after a metre or a radian
WILD = 0.01  # the density of a leg that no noise explains: a reversal, a slip, a kidnap
DELAYS = np.linspace(-MOST_DELAY / 2, MOST_DELAY, 13)  # at which the wheels' legs are kept
MOST_LEGS = 3000  # that are fitted: 1 km
# The mount's x, y and yaw and the delay each change only by over this much, and for over 8 nats,
# which is four standard deviations.
LEAST_CHANGES, SIGNIFICANT = (0.01, 0.01, 0.002, 0.005), 8.0

_NOISES = ("position_per_metre", "position_per_radian", "heading_per_metre", "heading_per_radian")
# The fitted values are the log of the scale, the veer, the logs of the noises, the mount's error in
# x, y and yaw, and the delay. These are how far from the present ones they should lie, and limits.
_DEVIATIONS = np.array([0.1, 0.05, *[0.3] * 4, *[0.1] * 4])
_LIMITS = np.array(
    [(-1, 1), (-1, 1), *[np.log((1e-3, 0.3))] * 4, *[(-1, 1)] * 3, DELAYS[[0, -1]]], float
)
_SENSOR = 6  # the first of the sensor's values


def legs_of(path: Trajectory, wheels: Sequence[Pose | None], lags: Floats) -> tuple[Floats, Mask]:
    """The leg that ends at each step, and whether it says anything of the wheels.

    `lags`, (steps, DELAYS, 3), is where the wheels were so long before each step, as seen from it.
    A leg's row is the fitted change, its variances, and the wheels' change for each of DELAYS.
    """
    reported = np.array([pose or Pose() for pose in wheels])
    lagged = _between(np.roll(lags, 1, axis=0), _composed(reported[:, None], lags))
    changes = _between(np.roll(path.poses, 1, axis=0), path.poses)
    legs = np.column_stack([changes, _variances(path), lagged.reshape(len(changes), -1)])
    seen = path.found & [step.view is not None for step in path.steps]
    joined = np.append(False, seen[:-1] & seen[1:] & (np.diff(path.floors) == 0))
    return legs, joined & reported.any(axis=1)


def log_likelihoods(motion: MotionModel, sensor: Calibration, legs: Floats) -> Floats:
    """(legs,) less that of a leg which no noise explains."""
    return _log_likelihoods(_values(motion, sensor), legs) - math.log(WILD)


def maximize(
    motion: MotionModel, sensor: Calibration, legs: Floats
) -> tuple[MotionModel, Calibration]:
    """The most probable parameters, under a prior round these, with a margin on the noise."""
    if not len(legs):
        return motion, sensor
    prior, legs = _values(motion, sensor), legs[:MOST_LEGS]
    # Only a change of speed shows the delay. Other legs would favour one that falls between two
    # readings of the wheels, since interpolating those averages their noise.
    swings = np.ptp(legs[:, 6:].reshape(len(legs), -1, 3), axis=1).sum(axis=1)
    telling = legs[np.argsort(-swings, kind="stable")[: max(len(legs) // 10, 30)]]
    prior[-1] = _fitted(prior, telling, len(prior))[-1]
    best = _fitted(prior, legs, len(prior) - 1)
    log_scale, veer, *log_noises, x, y, yaw, delay = best.tolist()
    noises = np.maximum(MARGIN * np.exp(log_noises), LEAST_NOISE)
    if (best != prior)[_SENSOR:].any():
        sensor = sensor._replace(true=Pose(x, y, yaw).compose(sensor.given))
    return MotionModel(math.exp(log_scale), veer, *noises.tolist()), sensor._replace(delay=delay)


def _fitted(prior: Floats, legs: Floats, free: int) -> Floats:
    """The values, of which the first `free` are fitted. The sensor's change only if they must."""
    from scipy.optimize import minimize

    legs, scales = np.asfortranarray(legs), np.diag(_DEVIATIONS)[:free]

    def cost(steps: Floats) -> float:
        """Of values that lie so many deviations from the prior's."""
        return float(steps @ steps / 2 - _log_likelihoods(prior + steps @ scales, legs).sum())

    limits = (_LIMITS - prior[:, None]) / _DEVIATIONS[:, None]
    best = minimize(cost, np.zeros(free), bounds=limits[:free], tol=1e-7).x
    for at, least in zip(range(_SENSOR, free), LEAST_CHANGES, strict=False):
        without = best * (np.arange(free) != at)
        if abs(best[at]) * _DEVIATIONS[at] < least or cost(without) < cost(best) + SIGNIFICANT:
            best = without
    return prior + best @ scales


def _values(motion: MotionModel, sensor: Calibration) -> Floats:
    noises = np.log([max(getattr(motion, name) / MARGIN, 1e-3) for name in _NOISES])
    error = sensor.true.compose(sensor.given.inverse())
    return np.array([math.log(motion.scale), motion.veer, *noises, *error, sensor.delay])


def _log_likelihoods(values: Floats, legs: Floats) -> Floats:
    """Under the model of `MotionModel.expect`. The fitted poses are off by the mount's error."""
    scale, veer, noises = math.exp(values[0]), values[1], np.exp(2 * values[2:6]).reshape(2, 2)
    position = float(np.interp(values[-1], DELAYS, range(len(DELAYS))))
    knot = min(int(position), len(DELAYS) - 2)
    first, second = legs[:, 6 + 3 * knot : 12 + 3 * knot].T.reshape(2, 3, -1)
    x, y, yaw = first + (position - knot) * (second - first)
    bend = 0.5 * veer * x / scale
    shift = (x + 1j * y) / scale * (1 - bend**2 / 2 - 1j * bend)
    lever, turn = complex(*values[6:8]), legs[:, 2]
    seen = (legs[:, 0] + 1j * legs[:, 1]) * np.exp(1j * values[8]) + lever * (1 - np.exp(1j * turn))
    off = seen - shift
    squares = np.array([off.real, off.imag, turn - yaw + 2 * bend]) ** 2
    usual = (noises @ (np.sqrt(x * x + y * y) / scale, np.abs(turn)))[[0, 0, 1]]
    density = np.full(len(x), WILD)
    for share, noise in ((1 - MISHAP_PROBABILITY, 1.0), (MISHAP_PROBABILITY, MISHAP_NOISE)):
        variances = noise**2 * usual + legs[:, 3:6].T
        peak = share / np.sqrt(math.tau**3 * variances.prod(axis=0))
        density += peak * np.exp(-0.5 * (squares / variances).sum(axis=0))
    return np.log(density)


def _variances(path: Trajectory) -> Floats:
    """(steps, 3) of the fitted change that ends at each step: ahead, aside and in heading."""
    covariances = np.roll(path.covariances, 1, axis=0) + path.covariances
    ahead = np.column_stack([np.cos(path.poses[:, 2]), np.sin(path.poses[:, 2])])
    along = np.einsum("ti,tij,tj->t", ahead, covariances[:, :2, :2], ahead)
    across = covariances[:, 0, 0] + covariances[:, 1, 1] - along
    return np.column_stack([along, across, covariances[:, 2, 2]])


def _composed(poses: Floats, changes: Floats) -> Floats:
    """`Pose.compose`, for arrays (..., 3)."""
    shifts = (changes[..., :2] @ (1, 1j)) * np.exp(1j * poses[..., 2])
    return poses + np.stack([shifts.real, shifts.imag, changes[..., 2]], axis=-1)


def _between(poses: Floats, others: Floats) -> Floats:
    """`Pose.to`, for arrays (..., 3)."""
    off = others - poses
    shifts = (off[..., :2] @ (1, 1j)) * np.exp(-1j * poses[..., 2])
    return np.stack([shifts.real, shifts.imag, _wrapped(off[..., 2])], axis=-1)


def _wrapped(angles: Floats) -> Floats:
    return (angles + math.pi) % math.tau - math.pi
